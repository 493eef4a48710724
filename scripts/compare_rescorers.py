"""WER of rescored n-best lists by style, precision and number of candidates, with cross-validated weights.

python scripts/compare_rescorers.py LISTS.jsonl... --variants sentence/int8 plain/int8 [--cache DIR]

Each line needs `sentence`, and `texts` with their `acoustic` and `ngram` scores, best first.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from neuro2text.decoding.candidates import Candidates
from neuro2text.decoding.settings import Weights
from neuro2text.decoding.utterances import folds
from neuro2text.decoding.weighing import CHECK_FOLDS, Weighing
from neuro2text.io.output import write_json
from neuro2text.io.tables import read_jsonl
from neuro2text.rescoring.options import DEFAULT_RESCORER
from neuro2text.rescoring.rescorer import Rescorer
from neuro2text.text.error_rates import Errors
from neuro2text.text.normalise import normalise

START = Weights(acoustic=1, ngram=0.5, rescorer=0.5)


def rescorer_scores(name: str, variant: str, texts: set[str], cache: Path | None) -> dict[str, float]:
    file = cache and cache / f"{Path(name).name}-{variant.replace('/', '-')}.json"
    scores = json.loads(file.read_bytes()) if file and file.exists() else {}
    if missing := sorted(texts - scores.keys()):
        style, precision = variant.split("/")
        scores |= dict(zip(missing, Rescorer.load(name, precision, style).score([missing])[0].tolist(), strict=True))
        if file:
            write_json(file, scores)
    return scores


def held_out_errors(rows: list[dict], scores: dict[str, float], count: int) -> Errors:
    lists = []
    for row in rows:
        texts = row["texts"][:count]
        evidence = {name: row[name][:count] for name in ("acoustic", "ngram")}
        evidence |= {"words": [len(text.split()) for text in texts], "rescorer": [scores[text] for text in texts]}
        lists.append(Candidates(texts, {name: np.array(values, float) for name, values in evidence.items()}))
    references = [normalise(row["sentence"]).split() for row in rows]
    edits = Weighing(lists, references).held_out_errors(START, folds([row["sentence"] for row in rows], CHECK_FOLDS))
    return Errors(edits, np.array([len(words) for words in references]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path)
    parser.add_argument("--rescorer", default=DEFAULT_RESCORER)
    parser.add_argument("--variants", nargs="+", default=["sentence/int8", "plain/int8"], metavar="STYLE/PRECISION")
    parser.add_argument("--candidates", nargs="+", type=int, default=[1, 2, 5, 10, 20, 30])
    parser.add_argument("--cache", type=Path, help="a folder that keeps scores between runs")
    options = parser.parse_args()
    tables, most = {path.name: read_jsonl(path) for path in options.lists}, max(options.candidates)
    texts = {text for rows in tables.values() for row in rows for text in row["texts"][:most]}
    print("| lists | variant |", *(f"{count} |" for count in options.candidates), "against the first variant (95%) |")
    first: dict[str, Errors] = {}
    for variant in options.variants:
        scores = rescorer_scores(options.rescorer, variant, texts, options.cache)
        for name, rows in tables.items():
            errors = {count: held_out_errors(rows, scores, count) for count in options.candidates}
            low, high = (errors[most] - first.setdefault(name, errors[most])).interval()
            rates = (f"{each.rate:.1f}% |" for each in errors.values())
            print(f"| {name} | {variant} |", *rates, f"{low:+.1f} to {high:+.1f} |", flush=True)


if __name__ == "__main__":
    main()
