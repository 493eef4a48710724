"""How a model is recalibrated."""

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from neuro2text.io.config import Config
from neuro2text.training.config import AugmentConfig


class AdaptConfig(Config):
    lr: PositiveFloat = 0.001
    steps: PositiveInt = 2  # after each trial that is learned from
    batch_size: PositiveInt = 8  # augmented copies a step, of the newest trial and of remembered ones
    memory: PositiveInt = 100  # trials of the session that are remembered
    confidence: float = Field(default=0.7, ge=0, le=1)  # the least mean word confidence at which output becomes a label
    augment: AugmentConfig = AugmentConfig()
    seed: NonNegativeInt = 0
