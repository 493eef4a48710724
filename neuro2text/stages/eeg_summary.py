"""An EEG recipe's analyses side by side: its main figures, its headline, and what `neuro2text report` compares."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.eeg.accuracy import PREDICTIONS
from neuro2text.eeg.envelope_folds import BAND, NETWORK
from neuro2text.eeg.trials import FIXATION
from neuro2text.eeg.trust import ABOVE, Score
from neuro2text.io.tables import read_jsonl
from neuro2text.report.blocks import Block, Notice, Section, Table
from neuro2text.scoring.measures import Measure
from neuro2text.text.error_rates import word_errors

Results = Mapping[str, Any]
LEAK = (
    "Labels can be decoded from the fixation phase, in which nothing is said or imagined. What gives them away there, "
    "such as drift that repeats of a cue share, can raise every other score for words."
)


def _ran(results: Results, analysis: str) -> bool:
    return analysis in results and "skipped" not in results[analysis]


def main_figures(results: Results) -> dict[str, Any]:
    """The top level of results.json."""
    figures: dict[str, Any] = {}
    if _ran(results, "speaker"):
        figures |= {f"speaker_{key}": results["speaker"][key] for key in ("accuracy", "single_channel_mean", "scope")}
    if _ran(results, "words"):
        by_condition = results["words"]["conditions"].items()
        figures["word_accuracy"] = {name: each["value"] for name, each in by_condition}
        figures["word_verdict"] = {name: each["verdict"] for name, each in by_condition}
    if _ran(results, "envelope"):
        figures |= {key: value for key, value in results["envelope"].items() if key != "scores"}
    return figures


def _leaks(results: Results) -> bool:
    scores = [each for name in ("words", "transduction") if name in results for each in results[name]["scores"]]
    return any(each["condition"] == FIXATION and each["verdict"] == ABOVE for each in scores)


def _above(scores: Sequence[Score]) -> int:
    return sum(each["verdict"] == ABOVE for each in scores)


def headline(results: Results, analyses: Sequence[str]) -> str:
    parts = []
    if _ran(results, "envelope"):
        parts.append(
            "Envelope r = {correlation:.3f} in {band} (ridge {ridge_correlation:.3f}), and {broadband_correlation:.3f} "
            "unfiltered (ridge {broadband_ridge_correlation:.3f}).".format_map(results)
        )
    if _ran(results, "speaker"):
        parts.append("Speaker {speaker_accuracy:.1f}%, {speaker_scope}.".format_map(results))
    for name, each in results["words"]["conditions"].items() if _ran(results, "words") else ():
        parts.append(
            "Prompts in {name}: {value:.1f}% (chance {chance:.1f}%), {verdict}.".format_map(each | {"name": name})
        )
    above = sum(_above(results[name]["scores"]) for name in analyses if name in results)
    return " ".join([*parts, f"{above} of {results['tests']} tests are above chance.", *[LEAK] * _leaks(results)])


def overview(results: Results, analyses: Sequence[str]) -> Section:
    def outcome(found: Results) -> str:
        if "skipped" in found:
            return f"skipped: {found['skipped']}"
        scores = found["scores"]
        return f"{_above(scores)} of {len(scores)} above chance" if scores else "its tests are corrected by themselves"

    rows = [[name, outcome(results[name]) if name in results else "not run yet"] for name in analyses]
    caption = f"Every verdict below is corrected for all {results['tests']} tests of this run."
    blocks: list[Block] = [*[Notice(LEAK)] * _leaks(results), Table(["analysis", "outcome"], rows, caption)]
    return Section("Overview", blocks)


def measures(results: Results, out: Path) -> list[Measure]:
    def rows_by(analysis: str, *keys: str) -> dict[tuple[str, ...], list[dict[str, Any]]]:
        found: dict[tuple[str, ...], list[dict[str, Any]]] = {}
        for row in read_jsonl(out / analysis / PREDICTIONS) if _ran(results, analysis) else ():
            found.setdefault(tuple(row[key] for key in keys), []).append(row)
        return found

    found = []
    for analysis in ("words", "speaker", "speech"):
        tasks = rows_by(analysis, "name", "condition")
        for (name, condition), rows in tasks.items():
            if analysis == "speech" or name == next(iter(tasks))[0]:  # not every category and channel
                hits = [100 * np.mean(np.equal(row["predicted"], row["truth"])) for row in rows]
                title = f"{analysis} accuracy, {name}, {condition}, %"
                found.append(Measure.mean_of(title, [row["id"] for row in rows], hits, True))
    for (model, condition), rows in rows_by("transduction", "model", "condition").items():
        ids, truths, texts = ([row[key] for row in rows] for key in ("id", "truth", "predicted"))
        found.append(Measure.of_errors(f"WER, {model}, {condition}, %", ids, word_errors(truths, texts), truths))
        if voiced := {row["id"]: row["mcd"] for row in rows if "mcd" in row}:
            found.append(Measure.mean_of(f"MCD, {model}, {condition}, dB", list(voiced), [*voiced.values()], False))
    # A listener's repeats and folds share their filters, so the listener is the unit.
    listeners = {
        subject: float(np.mean([row["r"] for row in rows]))
        for (target, method, subject), rows in rows_by("envelope", "target", "method", "subject").items()
        if (target, method) == (BAND, NETWORK)
    }
    if listeners:
        found.append(Measure.mean_of("envelope r", list(listeners), [*listeners.values()], True))
    return found
