"""A brain-to-text recipe's settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from neuro2text.corpus.readers import FORMATS
from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.decoding.settings import Settings
from neuro2text.io.config import Config
from neuro2text.lm.config import LmConfig
from neuro2text.rescoring.options import DEFAULT_RESCORER
from neuro2text.stages.recipe import BaseRecipeConfig, UserPath
from neuro2text.stages.voice_config import VoiceConfig
from neuro2text.text.normalise import Rule
from neuro2text.training.config import TrainConfig


class RecipeLmConfig(Config):
    text: Annotated[tuple[UserPath, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = ()
    prompts: bool = True  # add the training trials' sentences
    model_written: bool = True  # add the sentences that come with the package
    leave_out: bool = True  # drop every development, validation and test sentence from all of that text
    path: UserPath | None = None  # a finished LM in place of any text: a folder, an ARPA file or a KenLM binary
    build: LmConfig = LmConfig()

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.path and self.text:
            raise ValueError("give either text or path")
        if not (self.path or self.text or self.prompts or self.model_written):
            raise ValueError("there is no text to build from")
        return self


class JobsConfig(Config):
    cluster: Literal["local", "slurm"] = "local"
    slurm: dict[str, Any] = Field(
        default={}
    )  # sbatch options as submitit names them: partition, time, gpus_per_node, ...

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.slurm and self.cluster != "slurm":
            raise ValueError("slurm options need cluster: slurm")
        return self


class RecipeConfig(BaseRecipeConfig):
    format: str | None = None  # a reader's name; None simulates the data
    simulator: SimulatorConfig = SimulatorConfig()
    development_trials: PositiveInt = 300  # at most; taken from the training trials where the val split is scored
    lm: RecipeLmConfig = RecipeLmConfig()
    train: TrainConfig = TrainConfig()
    seeds: int = Field(default=1, ge=1, le=100)  # models, whose candidates are merged
    jobs: JobsConfig = JobsConfig()
    rescorer: str | None = DEFAULT_RESCORER
    decoder: Settings = Settings()  # where tuning starts, and what it leaves alone, such as hotwords
    rule: Rule = "english"  # how text is normalised for scoring
    control_trials: PositiveInt = 200  # at most, for the controls and the ablation
    voice: VoiceConfig | None = None
    submission: Literal["t12", "t15"] | None = None

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format: choose from {', '.join(FORMATS)}")
        if self.format and self.simulator != SimulatorConfig():
            raise ValueError("simulator settings do not apply to data that is read from files")
        if self.train.model.head.units != "phonemes" or self.train.model.head.kind == "attention":
            raise ValueError("train.model.head: the search needs CTC phonemes; use `neuro2text train` for other heads")
        return self
