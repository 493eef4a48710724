"""The last stage: scores, per-trial predictions, the submission and the report."""

import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from neuro2text.decoding.inputs import Row, from_rows
from neuro2text.decoding.settings import Settings
from neuro2text.io.output import write_json
from neuro2text.io.tables import read_jsonl, write_jsonl
from neuro2text.lm.store import LanguageModel
from neuro2text.scoring.submissions import write_submission
from neuro2text.scoring.summary import summarise
from neuro2text.stages.config import RecipeConfig
from neuro2text.stages.parts import Parts
from neuro2text.stages.report import write_report
from neuro2text.text.error_rates import word_errors
from neuro2text.text.normalise import normalise

RESULTS, PREDICTIONS, TRIALS, REPORT = "results.json", "predictions.jsonl", "trials.json", "report.html"
SUBMISSIONS = {"t12": "submission.txt", "t15": "submission.csv"}
RESULT_FILES = (RESULTS, PREDICTIONS, TRIALS, REPORT, *SUBMISSIONS.values())

logger = logging.getLogger(__name__)


def write_results(
    recipe: str, config: RecipeConfig, parts: Parts, decoded: Mapping[str, Path], lm: Path, settings: Path, out: Path
) -> None:
    scored = parts.scored
    rows = [
        row | {"sentence": text, "reference_phonemes": " ".join(phonemes or ())}
        for row, text, phonemes in zip(
            read_jsonl(decoded["scored"]), scored.column("text"), scored.column("phonemes"), strict=True
        )
    ]
    lists = [{"id": row["id"], "texts": row["candidates"]} for row in rows]
    scores = summarise(rows, from_rows(rows, str(scored.path)), config.rule, LanguageModel.load(lm), lists)
    steps = _steps(rows, config, Settings.load(settings))
    scores["ngram_wer"], scores["intervals"]["ngram_wer"] = steps["ngram"]["wer"], steps["ngram"]["interval"]
    trained = set(map(normalise, parts.train.column("text")))
    results = {
        "recipe": recipe,
        "simulated": scored.info.simulated,
        "split": scored.column("split")[0],
        **scores,
        "steps": steps,
        "scored_sentences_in_training": sum(normalise(row["sentence"]) in trained for row in rows),
        "scored_sentences_left_out_of_lm": None if config.lm.path else config.lm.leave_out,  # None: not known
        "version": version("neuro2text"),
        "config": config.model_dump(mode="json"),
    }
    write_jsonl(out / PREDICTIONS, rows)
    write_json(
        out / TRIALS, {name: part.column("id") for name, part in {"train": parts.train, **parts.decoded}.items()}
    )
    for name in SUBMISSIONS.values():
        (out / name).unlink(missing_ok=True)
    if config.submission and "unlabelled" in decoded:
        write_submission(read_jsonl(decoded["unlabelled"]), config.submission, out / SUBMISSIONS[config.submission])
    elif config.submission:
        logger.warning("There are no unlabelled test trials, so no submission is written")
    write_report(results, rows, out / REPORT)
    write_json(out / RESULTS, results)


def _steps(rows: Sequence[Row], config: RecipeConfig, settings: Settings) -> dict[str, dict[str, Any]]:
    """The WER after each step of decoding. With several models, the n-gram step is the first model's."""
    texts = {"ngram": [row.get("model_texts", [row["ngram_text"]])[0] for row in rows]}
    if config.seeds > 1:
        texts["merging"] = [row["ngram_text"] for row in rows]
    if config.rescorer:
        texts["rescoring"] = [row["text"] for row in rows]
    steps: dict[str, dict[str, Any]] = {}
    before = None
    for name, found in texts.items():
        errors = word_errors([row["sentence"] for row in rows], found, config.rule)
        steps[name] = {"wer": round(errors.rate, 3), "interval": [round(end, 3) for end in errors.interval()]}
        if before is not None:
            steps[name]["change_interval"] = [round(end, 3) for end in (errors - before).interval()]
        before = errors
    if config.rescorer and settings.rescoring.weights:
        steps["rescoring"] |= {"rescorer": config.rescorer, "weight": settings.rescoring.weights.rescorer}
    return steps


def describe_results(results: Mapping[str, Any]) -> str:
    steps = ", ".join(f"{step['wer']:.1f}% after {name}" for name, step in results["steps"].items())
    trials = f"{results['trials']} {'simulated ' * results['simulated']}{results['split']} trials"
    return f"{trials}: greedy PER {results['per']:.1f}%, CER {results['cer']:.1f}%, WER {steps}"
