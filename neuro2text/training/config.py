"""How a model is trained. A value left as None is chosen by `sizing`, from the data, the device and the time."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from neuro2text.features.raw_config import RawConfig
from neuro2text.io.config import Config
from neuro2text.models.config import ModelConfig, Share

CONFIG_FILE, SUMMARY_FILE = "training.yaml", "training.json"  # in a model's folder


class AugmentConfig(Config):
    noise: NonNegativeFloat = 0.6  # SD of white noise, in units of the normalised signal
    noise_epochs: NonNegativeFloat = 12.0  # it grows from nothing over these: early on it only slows learning
    offset: NonNegativeFloat = 0.1  # SD of a constant for each trial and channel
    stretch: Share = 0.15  # a trial's duration changes by up to about this share
    warp: Share = 0.15  # SD of the log speed within a trial
    shift: NonNegativeInt = 3  # up to this many leading frames are dropped
    masks: NonNegativeInt = 6  # stretches of each trial that are silenced
    mask_share: Share = 0.03  # the longest mask, as a share of the trial


NO_AUGMENTATION = AugmentConfig(noise=0, offset=0, stretch=0, warp=0, shift=0, masks=0)


class OptimiserConfig(Config):
    kind: Literal["adamw", "adam", "muon"] | None = None  # with adam, weight decay is an L2 penalty
    lr: PositiveFloat | None = None
    input_lr_share: PositiveFloat = 0.3  # the input layer's rate, relative to lr
    betas: tuple[Share, Share] = (0.9, 0.98)
    eps: PositiveFloat = 1e-8
    weight_decay: NonNegativeFloat = 0.15
    session_decay: NonNegativeFloat = 2.0  # weight decay of a projection's per-session corrections
    clip: PositiveFloat | None = 1.0  # of the gradient's norm; None turns it off
    warmup_steps: NonNegativeInt = 30
    hold: float = Field(default=0.3, ge=0, le=1)  # share of the steps before the rate starts to fall
    decay: Literal["linear", "cosine"] = "linear"
    final_lr_share: Share = 0.0


class TrainConfig(Config):
    model: ModelConfig = ModelConfig()
    base: Path | None = None  # a trained model, which stays as it is and gains `model.regression`
    raw: RawConfig | bool | None = None  # the front end for raw signals
    classifier: bool | None = None  # for a small closed vocabulary, instead of a network
    augment: AugmentConfig = AugmentConfig()
    calm_share: Share | None = None  # of the steps, at the end, whose only augmentation is weaker noise
    optimiser: OptimiserConfig = OptimiserConfig()
    steps: PositiveInt | None = None
    max_minutes: PositiveFloat | None = None  # may lower steps
    batch_size: PositiveInt | None = None  # trials a step, over all devices
    seed: NonNegativeInt = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    devices: PositiveInt = 1  # processes a node
    nodes: PositiveInt = 1
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    validations: PositiveInt = 8
    validation_trials: PositiveInt = 300  # at most, spread evenly over the val split
    checkpoint_seconds: NonNegativeFloat = 60.0
    tensorboard: Path | None = None  # a folder for event files
    tts_cache: Path | None = None  # a folder that keeps synthesised prompts for later runs

    @model_validator(mode="after")
    def _every_process_has_a_trial(self) -> Self:
        if self.batch_size is not None and self.batch_size < self.devices * self.nodes:
            raise ValueError("batch_size must be at least devices times nodes")
        return self
