"""The simulator's settings."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from neuro2text.io.config import Config


class RecordedSpeechConfig(Config):
    """For a cortex that is driven by real recordings of speech. Shared names mean what they do in `SimulatorConfig`."""

    seed: int = Field(default=0, ge=0)
    val_share: float = Field(default=0.07, gt=0, le=0.4)  # the recordings are taken in order: train, val, test
    test_share: float = Field(default=0.135, gt=0, le=0.4)
    electrodes: int = Field(default=128, ge=1, le=4096)
    tuning: float = Field(default=0.52, ge=0, le=2)
    prosody: float = Field(default=0.4, ge=0, le=2)  # the drive from pitch, and from loudness; articulation's is 1
    motor_noise: float = Field(default=0.25, ge=0, le=5)
    shared_noise: float = Field(default=0.34, ge=0, le=2)


class SimulatorConfig(Config):
    seed: int = Field(default=0, ge=0)
    text: Path | None = None  # one sentence a line; by default the model-written ones in the package
    sessions: int = Field(default=4, ge=1, le=1000)
    train: int = Field(default=2000, ge=0)  # trials, spread evenly over the sessions
    val: int = Field(default=200, ge=0)
    test: int = Field(default=200, ge=0)
    new_sessions: int = Field(default=0, ge=0, le=1000)  # later days that have test trials only
    new_session_trials: int = Field(default=100, ge=1)  # on each of them

    electrodes: int = Field(default=128, ge=1, le=4096)  # two channels each; a release layout sets its own
    phone_seconds: float = Field(default=0.14, ge=0.04, le=1)  # the mean length of a phone
    tuning: float = Field(default=0.23, ge=0, le=2)  # a typical electrode's SD of log rate from articulation
    motor_noise: float = Field(default=0.5, ge=0, le=5)  # how far a spoken phone misses its target
    shared_noise: float = Field(default=0.34, ge=0, le=2)  # slow swings of log rate that electrodes share, as an SD
    drift: float = Field(default=0.05, ge=0, le=1)  # 1 minus the correlation of the tuning from one session to the next
    new_session_drift: float | None = Field(default=None, ge=0, le=1)  # the same for new sessions; by default `drift`

    @model_validator(mode="after")
    def _some_trials(self) -> Self:
        if not self.train + self.val + self.test + self.new_sessions:
            raise ValueError("ask for at least one trial")
        return self
