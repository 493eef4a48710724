"""The plots that several analyses share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuro2text.corpus.store import spread_evenly
from neuro2text.eeg.trust import Score
from neuro2text.report.plots import figure, grid_height, panels

MOST_POINTS = 400  # in a t-SNE panel
MOST_NAMES = 40  # along an axis, or in a legend


def name_ticks(axis: Any, names: Sequence[str], rotation: float = 0) -> None:
    step = -(-len(names) // (2 * MOST_NAMES))
    shown = [name if len(name) <= 24 else f"{name[:23]}…" for name in names[::step]]
    axis.set_ticks(range(0, len(names), step), shown, rotation=rotation, fontsize=min(8, 260 / len(shown)) + 1)


def plot_scores(path: Path, by_title: Mapping[str, Sequence[Score]], label: str = "name") -> None:
    """A panel of bars for each title, named by the scores' `label`, with chance and the noise control marked."""
    with figure(path, height=grid_height(len(by_title), 1, 2.4)) as drawing:
        for axes, (title, scores) in zip(panels(drawing, len(by_title), 1), by_title.items(), strict=True):
            places = np.arange(len(scores))
            values, chance, noise = ([each[key] for each in scores] for key in ("value", "chance", "noise"))
            marks = [
                axes.bar(places, values, 0.7, color="#7fa8d1", label="EEG"),
                axes.hlines(chance, places - 0.45, places + 0.45, "black", label="chance"),
                axes.scatter(places, noise, 18, "C3", marker="x", label="noise input", zorder=3),
            ]
            name_ticks(axes.xaxis, [each[label] or "all" for each in scores], 90 * (len(scores) > 14))
            axes.set(title=title, ylabel="balanced accuracy, %", ylim=(0, 110), yticks=range(0, 101, 25))
            for place, tops in enumerate(zip(values, chance, noise, strict=True) if len(scores) <= 24 else ()):
                axes.text(place, max(tops) + 3, f"{tops[0]:.1f}", ha="center", fontsize=8)
        drawing.legend(handles=marks, loc="outside upper right", ncols=3)


def plot_confusions(path: Path, by_title: Mapping[str, tuple[Sequence[str], np.ndarray]]) -> None:
    shares = {title: 100 * counts / counts.sum(1, keepdims=True).clip(1) for title, (_, counts) in by_title.items()}
    most = max(each.max() for each in shares.values())
    with figure(path, 9 if len(shares) > 1 else 5.2, grid_height(len(shares), 2, 3.8)) as drawing:
        for axes, (title, (names, _)) in zip(panels(drawing, len(shares), 2), by_title.items(), strict=True):
            image = axes.imshow(shares[title], cmap="Blues", vmin=0, vmax=most)
            name_ticks(axes.xaxis, names, 90)
            name_ticks(axes.yaxis, names)
            axes.set(title=title, xlabel="predicted", ylabel="true")
        drawing.colorbar(image, ax=drawing.axes, label="% of the true class", shrink=0.7)


def plot_tsne(path: Path, by_title: Mapping[str, tuple[np.ndarray, Sequence[str]]], seed: int) -> None:
    """Each panel has (points, features), and the name of each point's class."""
    from matplotlib import colormaps
    from sklearn.manifold import TSNE

    classes = sorted({name for _, names in by_title.values() for name in names})
    palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    marks = {}
    with figure(path, 9 if len(by_title) > 1 else 5.2, grid_height(len(by_title)) + 0.5) as drawing:
        for axes, (title, (points, names)) in zip(panels(drawing, len(by_title)), by_title.items(), strict=True):
            axes.set(title=title, xticks=[], yticks=[])
            kept = spread_evenly(len(points), MOST_POINTS)
            if len(kept) < 4:
                continue
            tsne = TSNE(perplexity=min(30, len(kept) / 4), max_iter=500, init="random", random_state=seed)
            flat = tsne.fit_transform(points[kept])
            for place, name in enumerate(classes):
                x, y = flat[np.array(names)[kept] == name].T
                marks[name] = axes.scatter(x, y, 8, [palette(place % palette.N)], marker="o^s"[place // 20 % 3])
        if 0 < len(marks) <= MOST_NAMES:
            drawing.legend(marks.values(), marks.keys(), loc="outside right center", ncols=1 + len(marks) // 16)
