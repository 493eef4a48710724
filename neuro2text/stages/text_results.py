"""The scoring stage: scores, per-trial predictions, plots and the submission."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.decoding.confusions import NONE, Confusions
from neuro2text.decoding.inputs import from_rows
from neuro2text.decoding.settings import Settings
from neuro2text.io.output import write_json
from neuro2text.io.tables import Row, read_jsonl, write_jsonl
from neuro2text.lm.store import LanguageModel
from neuro2text.report.curves import plot_curves
from neuro2text.report.plots import figure
from neuro2text.scoring.measures import Measure
from neuro2text.scoring.submissions import write_submission
from neuro2text.scoring.summary import summarise
from neuro2text.stages.config import RecipeConfig
from neuro2text.stages.parts import Parts
from neuro2text.stages.text_controls import rate_with_interval
from neuro2text.text.error_rates import character_errors, count_errors, word_errors
from neuro2text.text.normalise import Rule, normalise
from neuro2text.text.tokens import SIL

SCORES, PREDICTIONS, TRIALS = "scores.json", "predictions.jsonl", "trials.json"
CONFUSIONS_PLOT, CURVES_PLOT = "plots/confusions.png", "plots/curves.png"
SUBMISSIONS = {"t12": "submission.txt", "t15": "submission.csv"}
RESULT_FILES = (SCORES, PREDICTIONS, TRIALS, CONFUSIONS_PLOT, CURVES_PLOT, *SUBMISSIONS.values())

logger = logging.getLogger(__name__)


def write_results(
    config: RecipeConfig,
    parts: Parts,
    decoded: Mapping[str, Path],
    models: Sequence[Path],
    lm: Path,
    settings: Path,
    out: Path,
) -> None:
    scored, language_model = parts.scored, LanguageModel.load(lm)
    rows = [
        row
        | {"sentence": text, "reference_phonemes": " ".join(phonemes or language_model.pronouncer.phonemes(text))}
        | ({"corpus": condition} if condition else {})
        for row, text, phonemes, condition in zip(
            read_jsonl(decoded["scored"]), *map(scored.column, ("text", "phonemes", "condition")), strict=True
        )
    ]
    lists = [{"id": row["id"], "texts": row["candidates"]} for row in rows]
    scores = summarise(rows, from_rows(rows, str(scored.path)), config.rule, language_model, lists)
    steps = _steps(rows, config, Settings.load(settings))
    scores["ngram_wer"], scores["intervals"]["ngram_wer"] = steps["ngram"]["wer"], steps["ngram"]["interval"]
    trained = set(map(normalise, parts.train.column("text")))
    results = {
        "simulated": scored.info.simulated,
        "split": scored.column("split")[0],
        **scores,
        "steps": steps,
        "scored_sentences_in_training": sum(normalise(row["sentence"]) in trained for row in rows),
        "scored_sentences_left_out_of_lm": None if config.lm.path else config.lm.leave_out,  # None: not known
    }
    write_jsonl(out / PREDICTIONS, rows)
    write_json(
        out / TRIALS, {name: part.column("id") for name, part in {"train": parts.train, **parts.decoded}.items()}
    )
    submitted = config.submission if "unlabelled" in decoded else None
    for competition in SUBMISSIONS.keys() - {submitted}:
        (out / SUBMISSIONS[competition]).unlink(missing_ok=True)
    if submitted:
        write_submission(read_jsonl(decoded["unlabelled"]), submitted, out / SUBMISSIONS[submitted])
    elif config.submission:
        logger.warning("There are no unlabelled test trials, so no submission is written")
    _plot_confusions(rows, language_model.phones, out / CONFUSIONS_PLOT)
    plot_curves(models, out / CURVES_PLOT)
    write_json(out / SCORES, results)


def _plot_confusions(rows: Sequence[Row], phones: Sequence[str], path: Path) -> None:
    pairs = [(row["reference_phonemes"].split(), row["phonemes"].split()) for row in rows]
    names = [*dict.fromkeys([*phones, SIL, *sorted({name for pair in pairs for side in pair for name in side})])]
    counts = Confusions.learn(pairs, names).counts
    shares = np.array(
        [[counts.get(true, {}).get(read, 0) for read in [*names, NONE]] for true in [*names, NONE]], float
    )
    shares[-1, -1] = 0  # gaps in which nothing was inserted
    shares *= 100 / shares.sum(1, keepdims=True).clip(min=1)  # (spoken, read)
    with figure(path, 7.5, 6.5) as drawing:
        axes = drawing.subplots()
        image = axes.imshow(np.sqrt(shares), "Blues", vmin=0, vmax=10)  # the root makes rare confusions visible
        axes.set_xticks(range(len(shares)), [*names, "(dropped)"], rotation=90, size=7)
        axes.set_yticks(range(len(shares)), [*names, "(inserted)"], size=7)
        axes.set(xlabel="read as", ylabel="spoken")
        ticks = [0, 1, 5, 10, 25, 50, 100]
        drawing.colorbar(image, shrink=0.6).set_ticks(np.sqrt(ticks).tolist(), labels=[f"{tick}%" for tick in ticks])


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
        steps[name] = rate_with_interval("wer", errors)
        if before is not None:
            steps[name]["change_interval"] = [round(end, 3) for end in (errors - before).interval()]
        before = errors
    if config.rescorer and settings.rescoring.weights:
        steps["rescoring"] |= {"rescorer": config.rescorer, "weight": settings.rescoring.weights.rescorer}
    return steps


def text_measures(rows: Sequence[Row], rule: Rule) -> list[Measure]:
    ids, sentences, texts = ([row[name] for row in rows] for name in ("id", "sentence", "text"))
    phonemes = ([row[name].split() for row in rows] for name in ("reference_phonemes", "phonemes"))
    errors = {"WER, %": word_errors(sentences, texts, rule), "CER, %": character_errors(sentences, texts, rule)}
    if all(row["reference_phonemes"] for row in rows):
        errors["PER, %"] = count_errors(*phonemes)
    references = [normalise(sentence, rule) for sentence in sentences]
    return [Measure.of_errors(name, ids, counted, references) for name, counted in errors.items()]


def describe_results(results: Mapping[str, Any]) -> str:
    steps = ", ".join(f"{step['wer']:.1f}% after {name}" for name, step in results["steps"].items())
    trials = f"{results['trials']} {'simulated ' * results['simulated']}{results['split']} trials"
    return f"{trials}: greedy PER {results['per']:.1f}%, CER {results['cer']:.1f}%, WER {steps}"
