"""`neuro2text score` and `neuro2text submit`."""

import json
from argparse import Namespace
from pathlib import Path

from neuro2text.cli import Commands
from neuro2text.errors import InputError
from neuro2text.io.output import check_outputs, write_json
from neuro2text.text.normalise import RULES


def register(commands: Commands) -> None:
    score = commands.add_parser("score", help="PER, CER and WER with intervals")
    score.add_argument("output", type=Path, metavar="F.jsonl", help="what `decode` wrote")
    score.add_argument("references", type=Path, metavar="REFERENCES", help="the corpus or file that was decoded")
    score.add_argument("--rule", choices=RULES, help="how text is normalised (default: the LM's rule, or english)")
    score.add_argument("--lm", type=Path, help="adds the out-of-vocabulary rate")
    score.add_argument("--nbest", type=Path, metavar="F.jsonl", help="adds the oracle WER")
    score.add_argument(
        "--baseline", type=Path, metavar="F.jsonl", help="adds the paired difference from another output"
    )
    score.add_argument("--out", type=Path, metavar="F.json", help="also save the scores")
    score.set_defaults(run=_score)

    submit = commands.add_parser("submit", help="write a competition's submission file")
    submit.add_argument("competition", choices=("t12", "t15"))
    submit.add_argument("output", type=Path, metavar="F.jsonl", help="what `decode --split test` wrote")
    submit.add_argument("--out", type=Path, required=True)
    submit.set_defaults(run=_submit)


def _score(options: Namespace) -> None:
    from neuro2text.io.tables import read_rows
    from neuro2text.lm.store import LanguageModel
    from neuro2text.scoring.references import read_references
    from neuro2text.scoring.summary import compare, summarise

    check_outputs([options.out], [options.output, options.references, options.nbest, options.baseline])
    rows, references = read_rows(options.output, ["text"]), read_references(options.references)
    lm = LanguageModel.load(options.lm) if options.lm else None
    rule = options.rule or (lm.rule if lm else "english")
    summary = summarise(rows, references, rule, lm, read_rows(options.nbest, ["texts"]) if options.nbest else None)
    if options.baseline:
        summary["against_baseline"] = compare(rows, read_rows(options.baseline, ["text"]), references, rule)
    if options.out:
        write_json(options.out, summary)
    print(json.dumps(summary, indent=2, ensure_ascii=False))


def _submit(options: Namespace) -> None:
    from neuro2text.io.tables import read_jsonl
    from neuro2text.scoring.submissions import write_submission

    check_outputs([options.out], [options.output])
    rows = read_jsonl(options.output)
    if not rows or not all(isinstance(row.get("text"), str) for row in rows):
        raise InputError(f"{options.output}: every line needs a text")
    if len({row.get("split") for row in rows}) > 1:
        raise InputError(f"{options.output}: it mixes splits; decode with --split test")
    write_submission(rows, options.competition, options.out)
