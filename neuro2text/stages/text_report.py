"""The brain-to-text sections of a report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neuro2text.report.blocks import Alignment, Block, Notice, Picture, Score, Section, Table
from neuro2text.stages.text_controls import ABLATION_PLOT
from neuro2text.stages.text_results import CONFUSIONS_PLOT, CURVES_PLOT
from neuro2text.text.error_rates import word_errors
from neuro2text.text.normalise import Rule, normalise

SENTENCES_SHOWN = 10
STEPS = {"ngram": "the n-gram search", "merging": "merging the models", "rescoring": "rescoring"}
CONTROLS = {
    "signal": ("The signal", "the trial as recorded"),
    "noise_input": ("Noise input", "white noise of the trial's length"),
    "shuffled_trials": ("Shuffled trials", "another trial of the same session"),
    "lm_alone": ("Language model alone", "only the number of words"),
}
CAUSES = {
    "out_of_vocabulary": ("Word not in the vocabulary", "more language-model text, a lexicon or hotwords"),
    "search": ("Search missed a better-scoring sentence", "a wider beam"),
    "model": ("The scores prefer a wrong sentence", "a better encoder or language model"),
}
Results = Mapping[str, Any]


def text_sections(results: Results, rows: Sequence[Mapping[str, Any]], out: Path) -> list[Section]:
    confusions = "What each spoken phoneme was read as, before the language model. Each row adds up to 100%."
    ablation = (
        "Each set of channels in turn is replaced by another trial's, without retraining. Lines are 95% intervals. "
        "Channels whose information others repeat show little effect."
    )
    return [
        Section("Scores", [*_scores(results), *_controls(results)]),
        Section(
            "Sessions and corpora", [*_groups(results, "sessions", "session"), *_groups(results, "corpora", "corpus")]
        ),
        Section("Errors", [*_budget(results), Picture(out / CONFUSIONS_PLOT, confusions)]),
        Section("Worst sentences", _worst(rows, results["rule"])),
        Section("Electrodes", [Picture(out / ABLATION_PLOT, ablation)] if "ablation" in results else []),
        Section("Training", [Picture(out / CURVES_PLOT, "The weights with the lowest validation error are kept.")]),
    ]


def _scores(results: Results) -> list[Block]:
    def overall(name: str) -> Score:
        return Score(results[name], results["intervals"][name])

    steps = [
        (
            f"Words, after {STEPS[name]}{' (tuned to no weight)' * (step.get('weight') == 0)}",
            Score(step["wer"], step["interval"]),
        )
        for name, step in results["steps"].items()
    ]
    rows = [
        ("Phonemes, greedy", overall("per")),
        *steps,
        ("Words, had the best candidate been chosen", overall("oracle_wer")),
        ("Characters, final", overall("cer")),
    ]
    leak = Notice("The language model may have seen the scored sentences.")
    return [
        *[leak] * (not results["scored_sentences_left_out_of_lm"]),
        f"{results['trials']} {results['split']} trials with {results['words']} words, of which "
        f"{results['oov_rate']:.1f}% are outside the vocabulary. The checkpoint and the decoder's settings were chosen "
        f"on other trials. {results['scored_sentences_in_training']} of the scored sentences were spoken in training.",
        Table(["", "error, %"], rows, "Small figures are 95% bootstrap intervals over trials."),
    ]


def _controls(results: Results) -> list[Block]:
    if not (found := results.get("controls")):
        return []
    rows = [(*texts, Score(found[name]["wer"], found[name]["interval"])) for name, texts in CONTROLS.items()]
    caption = (
        f"On {found['trials']} of the scored trials, after the n-gram search. Inserted words can take a WER above 100%."
    )
    return [Table(["control", "the decoder is given", "WER, %"], rows, caption)]


def _groups(results: Results, key: str, title: str) -> list[Block]:
    rows = [
        (
            name or "(unnamed)",
            group["trials"],
            *(Score(group[rate]) for rate in ("per", "cer")),
            Score(group["wer"], group["wer_interval"]),
        )
        for name, group in results.get(key, {}).items()
    ]
    return [Table([title, "trials", "PER, %", "CER, %", "WER, %"], rows)] if rows else []


def _budget(results: Results) -> list[Block]:
    rows = [(*CAUSES[cause], Score(points)) for cause, points in results.get("error_budget", {}).items()]
    caption = "The error budget: the WER after the n-gram search, by cause."
    return [Table(["cause", "what helps", "points of WER"], rows, caption)] if rows else []


def _worst(rows: Sequence[Mapping[str, Any]], rule: Rule) -> list[Block]:
    edits = word_errors([row["sentence"] for row in rows], [row["text"] for row in rows], rule).edits
    worst = [rows[index] for index in (-edits).argsort(kind="stable")[:SENTENCES_SHOWN] if edits[index]]
    alignments = [
        Alignment(
            f"{row['id']}: {row['sentence']}", *(normalise(row[name], rule).split() for name in ("sentence", "text"))
        )
        for row in worst
    ]
    return ["The prompt is on top, and the decoded words are below.", *alignments] if worst else []
