"""How far a run has come: all that is needed to resume it, and its curves."""

import csv
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from neuro2text.errors import InputError, reading
from neuro2text.io.output import output_file

VERSION = 1
CURVES_FILE = "curves.csv"
CURVE_COLUMNS = ("step", "seconds", "processor_seconds", "lr", "loss", "val_error", "val_regression")


@dataclass
class RunState:
    config: dict[str, Any]  # with every size filled in
    step: int = 0
    seconds: float = 0.0  # over all the attempts that were kept
    processor_seconds: float = 0.0
    step_seconds: float = 0.0
    loading_seconds: float = 0.0
    curves: list[dict[str, float]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    optimiser: dict[str, Any] = field(default_factory=dict)
    best_error: float | None = None
    best_regression: float | None = None  # the regression loss at the same step
    best_step: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        with output_file(path) as draft:
            torch.save({"version": VERSION, **vars(self)}, draft)
        with output_file(path.with_name(CURVES_FILE)) as draft:
            draft.write_text(self.curves_csv(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        with reading(path, "a checkpoint; delete it to start afresh"):
            stored = torch.load(path, map_location="cpu", weights_only=True)
            if stored.pop("version") != VERSION:
                raise InputError(f"{path}: another release wrote this checkpoint; delete it to start afresh")
            return cls(**stored)

    def curves_csv(self) -> str:
        text = io.StringIO()
        writer = csv.DictWriter(text, CURVE_COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: round(value, 6) for name, value in row.items()} for row in self.curves)
        return text.getvalue()
