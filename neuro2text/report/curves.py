"""Training curves, from the file that every model folder holds."""

from collections.abc import Sequence
from pathlib import Path

from neuro2text.io.tables import read_table
from neuro2text.report.plots import figure


def plot_curves(models: Sequence[Path], path: Path, error_name: str = "PER, %") -> None:
    with figure(path, height=2.8) as drawing:
        panels = {"loss": "Training loss", "val_error": f"Validation {error_name}"}
        for axes, (column, title) in zip(drawing.subplots(1, 2), panels.items(), strict=True):
            for model in models:
                rows = [row for row in read_table(model / "curves.csv", ["step", column]) if row[column]]
                steps, values = ([float(row[name]) for row in rows] for name in ("step", column))
                axes.plot(steps, values, marker="o" if column == "val_error" else "", markersize=3, label=model.name)
            axes.set(title=title, xlabel="step")
            axes.grid(alpha=0.25)
        if 1 < len(models) <= 10:
            axes.legend(ncols=2)
