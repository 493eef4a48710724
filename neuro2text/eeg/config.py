"""Settings of the EEG analyses."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from neuro2text.io.config import Config

Method = Literal["csp-svm", "csp-lda", "eegnet", "shallow-convnet", "deep-convnet"]
IDLE = ("rest", "idle", "silence")
BROCA_AND_WERNICKE = ("AF3", "F3", "F5", "FC3", "FC5", "T7", "C5", "TP7", "CP5", "P5")


def _rising(band: tuple[float, float]) -> tuple[float, float]:
    if band[0] >= band[1]:
        raise ValueError("give the lower edge first")
    return band


Band = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_rising)]  # Hz


class SplitConfig(Config):
    by: Literal["auto", "stored", "session", "run", "time"] = "auto"
    folds: int = Field(default=5, ge=2)  # at most: neighbouring sessions or runs share a fold
    test: Literal["all", "last"] = "all"  # which of the folds are tested


class WordsConfig(Config):
    split: SplitConfig = SplitConfig()
    conditions: tuple[str, ...] = ()  # default: every one that has labels
    categories: bool = True  # also classify phonological categories
    seed: NonNegativeInt = 0


class WindowsConfig(Config):
    """What the comparison of methods and the detector share."""

    split: SplitConfig = SplitConfig(test="last")
    speech: tuple[str, ...] = ()  # conditions; by default, found from the corpus
    idle: tuple[str, ...] = IDLE
    window: float = Field(default=0.5, ge=0.1, le=10)  # seconds
    hop: PositiveFloat = 0.05
    training_windows: int = Field(default=6000, ge=100)  # at most, spread evenly: neighbours mostly overlap
    steps: PositiveInt = 300  # of a network's training
    seed: NonNegativeInt = 0


class SpeechConfig(WindowsConfig):
    methods: tuple[Method, ...] = Field(default=get_args(Method), min_length=1)


class DetectorConfig(WindowsConfig):
    method: Method = "csp-lda"
    pause: NonNegativeFloat = 0.4  # seconds of idling that end an interval
    shortest: NonNegativeFloat = 0.25  # seconds; a shorter interval is dropped


class PublishedConfig(Config):
    steps: PositiveInt = 1000
    channels: tuple[str, ...] = ("T7",)  # each is also tried alone, if the cap has it


class SpeakerConfig(Config):
    split: SplitConfig = SplitConfig()
    conditions: tuple[str, ...] = ()  # default: all
    published: PublishedConfig | None = PublishedConfig()  # null leaves the published protocol out
    seed: NonNegativeInt = 0


class ContrastsConfig(Config):
    channels: tuple[str, ...] = BROCA_AND_WERNICKE  # those that the cap has are used
    idle: tuple[str, ...] = IDLE
    bands: tuple[Band, ...] = Field(default=((4, 8), (8, 13), (13, 30), (30, 45)), min_length=1)  # of the PLV
    envelope_band: Band = (4, 120)
    seed: NonNegativeInt = 0
