"""The simulator's settings."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from neuro2text.io.config import Config


class SimulatorConfig(Config):
    seed: int = Field(0, ge=0)
    text: Path | None = None  # one sentence a line; by default the model-written ones in the package
    sessions: int = Field(4, ge=1, le=1000)
    train: int = Field(2000, ge=0)  # trials, spread evenly over the sessions
    val: int = Field(200, ge=0)
    test: int = Field(200, ge=0)
    new_sessions: int = Field(0, ge=0, le=1000)  # later days that have test trials only
    new_session_trials: int = Field(100, ge=1)  # on each of them

    electrodes: int = Field(128, ge=1, le=4096)  # each gives two channels; the release layouts have their own number
    phone_seconds: float = Field(0.14, ge=0.04, le=1)  # the mean length of a phone
    tuning: float = Field(0.23, ge=0, le=2)  # how far articulation moves a typical electrode's log rate, as an SD
    motor_noise: float = Field(0.5, ge=0, le=5)  # how far each spoken phone misses its target, relative to the targets
    shared_noise: float = Field(0.34, ge=0, le=2)  # slow swings of log rate that electrodes share, as an SD
    drift: float = Field(0.05, ge=0, le=1)  # 1 minus the correlation of the tuning from one session to the next
    new_session_drift: float | None = Field(None, ge=0, le=1)  # the same for new sessions; by default `drift`

    @model_validator(mode="after")
    def _some_trials(self) -> Self:
        if not self.train + self.val + self.test + self.new_sessions:
            raise ValueError("ask for at least one trial")
        return self
