"""The settings of a recipe's voice stages."""

from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from neuro2text.io.config import Config
from neuro2text.models.config import ModelConfig, RegressionConfig
from neuro2text.training.config import TrainConfig
from neuro2text.voice.options import DEFAULT_RECOGNISER, DEFAULT_VOCODER


class ListeningConfig(Config):
    vocoder: str = DEFAULT_VOCODER
    recogniser: str = DEFAULT_RECOGNISER  # a Whisper model
    scored_trials: int = Field(default=200, ge=2)  # at most


class PromptRegressionConfig(RegressionConfig):
    target: Literal["mel"] = "mel"
    audio: Literal["aligned", "unaligned", "tts"] = "tts"


class VoiceConfig(ListeningConfig):
    """A voice for a text recipe's first model, whose encoder and CTC head stay as they are."""

    regression: PromptRegressionConfig = PromptRegressionConfig()
    train: TrainConfig = TrainConfig()  # unless it sets steps, they follow the text model's
    training_trials: PositiveInt = 2000  # at most

    @model_validator(mode="after")
    def _model_is_left_open(self) -> Self:
        if self.train.model != ModelConfig() or self.train.base:
            raise ValueError("train.model and train.base are the text model's; set regression instead")
        return self
