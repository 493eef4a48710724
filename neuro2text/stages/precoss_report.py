"""The Precoss sections of a report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuro2text.precoss.variants import VARIANTS, Variant
from neuro2text.report.blocks import Block, Notice, Picture, Score, Section, Sound, Table
from neuro2text.stages.precoss_steps import PUBLISHED, SCORES_PLOT, SENTENCE_PLOT, SENTENCE_SOUND

CLOSED_SET = (
    "The candidates are each sentence's own syllables, with templates cut from the very recording. The scores measure "
    "online parsing: this is no open-vocabulary recogniser."
)
Results = Mapping[str, Any]


def precoss_sections(results: Results, out: Path) -> list[Section]:
    sentence: list[Block] = [
        Picture(out / SENTENCE_PLOT, "Dotted lines are the true onsets."),
        Sound(out / SENTENCE_SOUND, "The recording"),
    ]
    spread = Picture(out / SCORES_PLOT, "Boxes hold the middle half of the sentences.")
    return [
        Section("Scores", [Notice(CLOSED_SET), _scores(results), spread]),
        Section("One sentence", sentence),
        Section("Syllable onsets from the theta module", [_onsets(results)]),
        Section("Compressed speech", [_compressed(results)] if results["compressed"] else []),
        Section("Paired tests", [_tests(results)] if results["paired_tests"] else []),
    ]


def _parts(variant: Variant) -> list[str]:
    restart = "theta" if variant.theta else "true onsets" if variant.true_onsets else "none"
    speed = "free" if not variant.prefers_speed else "theta's" if variant.theta else "5 Hz"
    return [restart, speed, "yes" if variant.syllable_reset else "no"]


def _scores(results: Results) -> Table:
    rows = [
        [
            name,
            *_parts(VARIANTS[name]),
            Score(value, results["intervals"][name]),
            PUBLISHED["score"][name],
            round(results["bic"][name]) if name in results["bic"] else None,
            results["seconds_per_sentence"][name],
        ]
        for name, value in results["score"].items()
    ]
    columns = [
        "variant",
        "gamma restart",
        "gamma speed",
        "syllable reset",
        "score, %",
        "published, %",
        "BIC",
        "seconds",
    ]
    caption = (
        f"The share of the time in which the right syllable wins. Chance is {results['chance']:.1f}%. The published "
        f"figures are on TIMIT, where chance is {PUBLISHED['chance']}%. A higher BIC is better. Seconds are processor "
        "time for one sentence, front end included."
    )
    return Table(columns, rows, caption)


def _onsets(results: Results) -> Table:
    rows = [
        [
            source.replace("_", " "),
            *(Score(each[key]) for each in (row, row["chance"]) for key in ("precision", "recall")),
        ]
        for source, row in results["onsets"].items()
    ]
    columns = ["input", "precision, %", "recall, %", "chance precision, %", "chance recall, %"]
    return Table(columns, rows, "Within 50 ms, one mark to an onset. Chance is the same marks shifted in time.")


def _compressed(results: Results) -> Table:
    rows = [
        [factor, name, Score(value), PUBLISHED["compressed"].get(factor, {}).get(name), each["p_a_above_b"]]
        for factor, each in results["compressed"].items()
        for name, value in each["score"].items()
    ]
    columns = ["times as fast", "variant", "score, %", "published, %", "p, A above B"]
    return Table(columns, rows, "The templates stay as they were. The test is a one-tailed paired t-test.")


def _tests(results: Results) -> Table:
    rows = [
        (" minus ".join(test["variants"]), Score(test["difference"]), test["p"], test["p_corrected"])
        for test in results["paired_tests"]
    ]
    return Table(["variants", "points", "p", "p after Holm's correction"], rows, "Wilcoxon's signed-rank test.")
