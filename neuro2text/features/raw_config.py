"""The settings of the front end for raw signals."""

from itertools import pairwise
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from neuro2text.io.config import Config

BAND_EDGES = (4.0, 13.0, 30.0, 70.0, 170.0, 450.0)

Band = tuple[PositiveFloat, PositiveFloat]


class RawConfig(Config):
    """What is left as None is chosen from the training data."""

    notches: tuple[PositiveFloat, ...] | None = None  # Hz
    bands: tuple[Band, ...] | None = None
    frame_seconds: float = Field(default=0.02, gt=0, le=1)


class RawSpec(Config):
    """The front end as a model stores it."""

    rate: PositiveFloat  # of the raw signal
    channels: tuple[str, ...] = Field(min_length=1)
    notches: tuple[PositiveFloat, ...]
    bands: tuple[Band, ...] = Field(min_length=1)
    hop: PositiveInt  # samples a frame

    @model_validator(mode="after")
    def _frequencies_exist(self) -> Self:
        if any(low >= min(high, self.rate / 2) for low, high in self.bands):
            raise ValueError(f"each band must rise, and start below {self.rate / 2:g} Hz")
        if not all(10 < frequency <= self.rate / 2 for frequency in self.notches):
            raise ValueError(f"notches must lie between 10 and {self.rate / 2:g} Hz")
        return self

    @property
    def frame_rate(self) -> float:
        return self.rate / self.hop

    @property
    def feature_names(self) -> tuple[str, ...]:
        kinds = [*(f"{low:g}-{high:g} Hz" for low, high in self.bands), "slow"]
        return tuple(f"{channel} {kind}" for kind in kinds for channel in self.channels)


def default_bands(rate: float) -> tuple[Band, ...]:
    """A last band too narrow to measure is joined to the one below it."""
    edges = [edge for edge in BAND_EDGES[:-1] if edge == BAND_EDGES[0] or 1.4 * edge < rate / 2]
    return tuple(pairwise([*edges, min(BAND_EDGES[-1], rate / 2)]))
