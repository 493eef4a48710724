"""Several runs side by side, each tested against the first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuro2text.io.drafts import scratch_folder
from neuro2text.report.blocks import Block, Notice, Picture, Score, Section, Table
from neuro2text.report.page import write_page
from neuro2text.report.plots import figure, grid_height, panels
from neuro2text.scoring.measures import Difference, Measure, holm, paired_difference

ALPHA = 0.05


@dataclass(frozen=True)
class Run:
    name: str
    results: Mapping[str, Any]
    measures: Mapping[str, Measure]


@dataclass(frozen=True)
class PairedTest:
    run: str
    measure: Measure
    difference: Difference
    corrected_p: float

    @property
    def verdict(self) -> str:
        if self.corrected_p >= ALPHA:
            return "no clear difference"
        return "better" if (self.difference.change > 0) == self.measure.higher_is_better else "worse"

    def __str__(self) -> str:
        change, (low, high) = self.difference.change, self.difference.interval
        figures = f"{change:+.3g} ({low:+.3g} to {high:+.3g}), corrected p = {self.corrected_p:.2g}"
        return f"{self.run}: {self.measure.name}: {figures}: {self.verdict}"


def paired_tests(runs: Sequence[Run]) -> list[PairedTest]:
    """Each later run against the first, on every measure and trial that the two share, with Holm's correction."""
    found = [
        (run.name, measure, difference)
        for run in runs[1:]
        for name, measure in run.measures.items()
        if name in runs[0].measures and (difference := paired_difference(measure, runs[0].measures[name]))
    ]
    corrected = holm([difference.p_value for _, _, difference in found])
    return [PairedTest(*test, p_value) for test, p_value in zip(found, corrected.tolist(), strict=True)]


def write_comparison(runs: Sequence[Run], tests: Sequence[PairedTest], path: Path) -> None:
    names = list(dict.fromkeys(name for run in runs for name in run.measures))
    scores = {name: [_score(run.measures.get(name)) for run in runs] for name in names}
    simulated = [run.name for run in runs if run.results["simulated"]]
    with scratch_folder() as scratch:
        _plot(runs, scores, plot := scratch / "scores.png")
        table = Table(["", *(run.name for run in runs)], [(name, *row) for name, row in scores.items()])
        sections = [
            Section("Scores", [table, Picture(plot, "Each run on all of its own trials, with 95% intervals.")]),
            Section("Paired tests", _tests(runs, tests)),
            Section("What differs", _settings(runs)),
            Section("How these were made", [_origins(runs)]),
        ]
        notices = [f"Simulated data: {', '.join(simulated)}."] * bool(simulated)
        write_page(path, "Runs compared", f"The baseline is {runs[0].name}.", notices, sections)


def _digits(measure: Measure) -> int:
    return 1 if "%" in measure.name else 3


def _score(measure: Measure | None) -> Score | None:
    return Score(measure.value, measure.interval(), _digits(measure)) if measure else None


def _plot(runs: Sequence[Run], scores: Mapping[str, Sequence[Score | None]], path: Path) -> None:
    with figure(path, height=grid_height(len(scores), each=0.7 + 0.3 * len(runs))) as drawing:
        grid = panels(drawing, len(scores)) if scores else []
        for number, (axes, (name, row)) in enumerate(zip(grid, scores.items(), strict=True)):
            axes.set(title=name, ylim=(len(runs) - 0.5, -0.5))
            axes.set_yticks(range(len(runs)), [run.name[-30:] * (number % 3 == 0) for run in runs])
            for place, score in enumerate(row):
                if score and score.interval:
                    axes.plot(score.interval, [place] * 2, "-", score.value, place, "o", color=f"C{place}")


def _tests(runs: Sequence[Run], tests: Sequence[PairedTest]) -> list[Block]:
    rows = [
        (
            test.run,
            test.measure.name,
            test.difference.units,
            Score(test.difference.change, test.difference.interval, _digits(test.measure)),
            test.corrected_p,
            test.verdict,
        )
        for test in tests
    ]
    caption = (
        "Each run minus the baseline, on the trials that both scored. The two-sided test swaps the runs within "
        f"trials, and is corrected for {len(tests)} tests by Holm's method. It ignores the luck of training seeds."
    )
    table = Table(["run", "measure", "pairs", "change", "corrected p", f"verdict at {ALPHA}"], rows, caption)
    untested = [run.name for run in runs[1:] if all(test.run != run.name for test in tests)]
    return [*[table] * bool(rows), *(Notice(f"{name} shares no scored trial with the baseline.") for name in untested)]


def _settings(runs: Sequence[Run]) -> list[Block]:
    configs = [dict(_flattened(run.results["config"])) for run in runs]
    keys = [key for key in configs[0] if len({config[key] for config in configs if key in config}) > 1]
    rows = [(key, *(config.get(key) for config in configs)) for key in keys]
    return [Table(["setting", *(run.name for run in runs)], rows) if rows else "No setting that they share differs."]


def _flattened(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in config.items():
        yield prefix + key, "(see its keys)" if isinstance(value, dict) else str(value)
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")


def _origins(runs: Sequence[Run]) -> Table:
    rows = [(run.name, *map(run.results.get, ("recipe", "version", "command"))) for run in runs]
    return Table(["run", "recipe", "neuro2text", "command"], rows, "Each run's own report.html has the rest.")
