"""The contrasts between conditions as plots and tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neuro2text.eeg.paired import Test
from neuro2text.eeg.plots import name_ticks
from neuro2text.eeg.tables import p_text
from neuro2text.report.blocks import Block, Notice, Picture, Section, Table
from neuro2text.report.plots import figure, grid_height, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ALL, DIFFERS = "all channels", "differs"
MOST_PEOPLE = 24  # whose envelopes are plotted
MOST_ROWS = 20  # of significant pairs in a table

Curves = Mapping[str, Mapping[str, Sequence[float]]]  # by person, then condition


def plot_contrasts(out: Path, results: Mapping[str, Any], rms: np.ndarray, curves: Curves, rate: float) -> None:
    """`rms` is (cells, conditions, channels), and `rate` is that of the curves."""
    conditions, channels = results["conditions"], results["channels"]
    _plot_envelopes(out / "envelopes.png", dict(list(curves.items())[:MOST_PEOPLE]), rate)
    _plot_rms(out / "rms.png", rms, conditions, channels)
    matrices: dict[str, tuple[Sequence[str], list[Test]]] = {}
    for test in results["post_hoc"]:
        if test["across"] == "channels" or test["within"] == ALL:
            names = channels if test["across"] == "channels" else conditions
            matrices.setdefault(f"{test['across']}: {test['within']}", (names, []))[1].append(test)
    _plot_pairs(out / "post_hoc.png", matrices, 3, "row minus column, dB", -1)
    matrices = {}
    for test in results["plv"]:
        if test["pair"]:
            matrices.setdefault(f"{test['condition']}, {test['band']}", (channels, []))[1].append(test)
    if matrices:
        bands = len({test["band"] for test in results["plv"]})
        _plot_pairs(out / "plv.png", matrices, min(bands, 5), "PLV, speech minus idle", 1)


def _plot_envelopes(path: Path, curves: Curves, rate: float) -> None:
    with figure(path, height=grid_height(len(curves), each=1.8) + 0.6) as drawing:
        for axes, (person, own) in zip(panels(drawing, len(curves)), curves.items(), strict=True):
            lines = [axes.plot((np.arange(len(curve)) + 0.5) / rate, curve)[0] for curve in own.values()]
            axes.set(title=person, ylim=(0, 1.15 * max(map(max, own.values())) or 1))
        drawing.legend(lines, list(own), loc="outside upper right", ncols=6)
        drawing.supxlabel("seconds into the trial", fontsize=9)
        drawing.supylabel("RMS envelope", fontsize=9)


def _plot_rms(path: Path, rms: np.ndarray, conditions: Sequence[str], channels: Sequence[str]) -> None:
    with figure(path) as drawing:
        axes, width, boxes = drawing.subplots(), 0.8 / len(conditions), []
        for place in range(len(conditions)):
            positions = np.arange(len(channels)) + (place + 0.5) * width - 0.4
            style: Any = {"boxprops": {"facecolor": f"C{place}"}, "medianprops": {"color": "black"}, "sym": "k."}
            drawn = axes.boxplot(rms[:, place], positions=positions, widths=0.85 * width, patch_artist=True, **style)
            boxes.append(drawn["boxes"][0])
        name_ticks(axes.xaxis, channels)
        axes.set(ylabel="RMS envelope")
        drawing.legend(boxes, conditions, loc="outside upper right", ncols=6)


def _plot_pairs(
    path: Path, matrices: Mapping[str, tuple[Sequence[str], list[Test]]], columns: int, label: str, mirror: int
) -> None:
    """`mirror` is -1 where a pair's difference changes sign with its order."""
    limit = max(abs(test["difference"]) for _, tests in matrices.values() for test in tests) or 1
    height = grid_height(len(matrices), columns, 8.2 / columns)
    with figure(path, min(9, 1.5 + 3 * len(matrices)), height) as drawing:
        for axes, (title, (names, tests)) in zip(
            panels(drawing, len(matrices), columns), matrices.items(), strict=True
        ):
            image = axes.imshow(_starred_matrix(axes, names, tests, mirror), cmap="RdBu_r", vmin=-limit, vmax=limit)
            name_ticks(axes.xaxis, names, 90)
            name_ticks(axes.yaxis, names)
            axes.set(title=title)
        drawing.colorbar(image, ax=drawing.axes, label=label, shrink=0.7)


def _starred_matrix(axes: "Axes", names: Sequence[str], tests: Sequence[Test], mirror: int) -> np.ndarray:
    matrix = np.full((len(names), len(names)), np.nan)
    for test in tests:
        row, column = map(names.index, test["pair"])
        matrix[row, column], matrix[column, row] = test["difference"], mirror * test["difference"]
        if test["verdict"] == DIFFERS:
            axes.scatter([row, column], [column, row], 30, "white", marker="*", edgecolors="black", linewidths=0.4)
    return matrix


def _table(tests: Sequence[Test], columns: Mapping[str, str], caption: str) -> Table:
    """`columns` has a heading for each key."""

    def cell(test: Test, key: str) -> Any:
        if key == "pair":
            return " - ".join(test[key]) or "mean of all"
        return p_text(test[key]) if key in ("p", "p_corrected") else test[key]

    columns = {**columns, "p_corrected": "corrected p", "verdict": "verdict"}
    return Table(list(columns.values()), [[cell(test, key) for key in columns] for test in tests], caption)


def _strongest(tests: Sequence[Test]) -> list[Test]:
    return sorted((test for test in tests if test["verdict"] == DIFFERS), key=lambda test: -abs(test["t"]))[:MOST_ROWS]


def _count(tests: Sequence[Test]) -> str:
    differing = sum(test["verdict"] == DIFFERS for test in tests)
    return f"{differing} of {len(tests)} tests differ; at most the {MOST_ROWS} strongest pairs are listed."


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    blocks: list[Block] = [
        f"Channels {', '.join(results['channels'])}. The tests are paired over {results['pairs']} "
        f"{results['paired_by']}, and corrected together at 0.05."
    ]
    if results["paired_by"] != "people":
        blocks.append(Notice("With so few people, these differences hold for them, and not for people in general."))
    if locking := results["plv"]:
        shown = [test for test in locking if not test["pair"]] + _strongest([test for test in locking if test["pair"]])
        columns = {key: key for key in ("condition", "band", "pair", "speech", "idle")} | {"noise": "noise input"}
        blocks += [
            _table(shown, columns, f"Phase-locking value, speech against idle. {_count(locking)}"),
            Picture(out / "plv.png", "Phase locking between each pair of channels. A star marks a difference."),
        ]
    else:
        blocks.append(Notice("Phase locking was not compared: that needs both speech and rest."))
    across = {"across": "across", "within": "within"}
    statistic = {"h": "H", "chance": "chance", "noise": "noise input", "p": "p"}
    blocks += [
        Picture(out / "envelopes.png", "Each person's grand-average Hilbert envelope, as the RMS over the channels."),
        Picture(out / "rms.png", f"The RMS envelope by channel and condition, over {results['paired_by']}."),
        _table(results["kruskal_wallis"], across | statistic, "Kruskal-Wallis tests of the RMS envelope."),
        Picture(out / "post_hoc.png", "Post-hoc permutation tests of the RMS envelope. A star marks a difference."),
    ]
    if strongest := _strongest(results["post_hoc"]):
        columns = across | {"pair": "pair", "difference": "dB", "noise_difference": "noise input"}
        blocks.append(_table(strongest, columns, f"Post-hoc tests. {_count(results['post_hoc'])}"))
    return [Section("What differs between conditions", blocks)]
