"""Decoder settings: what `tune` writes and `decode` reads. Penalties, bonuses and beams are natural logarithms."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeFloat

from neuro2text.io.config import Config, load_config, save_config
from neuro2text.rescoring.options import Precision, Style

MOST_FRAMES, WIDEST_BEAM, MOST_ACTIVE, MOST_CANDIDATES = 100_000, 200, 100_000, 2_000
InputKind = Literal["posteriors", "phonemes", "candidates"]


class Weights(Config):
    """How much each kind of evidence counts when candidates are compared."""

    acoustic: float = 0  # the search's score for the signal, or a candidate list's own scores
    ngram: float = 0
    rescorer: float = 0
    words: float = 0
    tokens: float = 0  # how many phones and SILs it has
    votes: float = 0  # the share of decoders that gave the whole sentence
    agreement: float = 0  # minus the mean word edit distance to the decoders' sentences
    rank: float = 0  # minus the logarithm of the place in the list
    phonemes: float = 0  # the mean log likelihood of the decoders' phonemes


class Calibration(Config):
    """A word's confidence is the logistic function of a weighted sum."""

    bias: float
    log_odds: float  # of the candidates that share the word
    fit: float  # how far its tokens score below each frame's best


class Rescoring(Config):
    name: str | None = None  # the model that the weights were tuned for
    weights: Weights | None = None
    calibration: Calibration | None = None
    candidates: int = Field(default=30, ge=1, le=MOST_CANDIDATES)
    context: int = Field(default=0, ge=0, le=20)  # earlier sentences that the model sees
    style: Style = "sentence"
    precision: Precision = "auto"


class Settings(Config):
    version: Literal[1] = 1
    tuned_on: InputKind | None = None

    lm_weight: float = Field(default=0.95, ge=0, le=20)
    word_bonus: float = Field(default=-1.4, ge=-50, le=50)
    blank_penalty: float = Field(default=1.0, ge=-50, le=50)
    token_bonus: float = Field(
        default=2.2, ge=-50, le=50
    )  # for each phone or SIL, against CTC's taste for dropping them
    boundary_penalty: float = Field(default=1.5, ge=-50, le=50)  # for each SIL frame
    variant_penalty: float = Field(default=4, ge=0, le=50)  # for a pronunciation that is not its word's first
    unlisted_penalty: float | None = Field(
        default=1, ge=-10, le=50
    )  # for lexicon words that the n-gram lacks; None bars them
    beam: float = Field(default=11, ge=0.1, le=WIDEST_BEAM)
    most_active: int = Field(default=150, ge=1, le=MOST_ACTIVE)
    n_best: int = Field(default=30, ge=1, le=MOST_CANDIDATES)

    hotwords: tuple[str, ...] = ()
    hotword_log_prob: float = Field(default=-7, ge=-50, le=0)

    merging: Weights | None = None  # for candidate lists
    rescoring: Rescoring = Rescoring()
    calibration: Calibration | None = None
    confusions: dict[str, dict[str, NonNegativeFloat]] = Field(default={})  # counts by true, then recognised phone

    @staticmethod
    def load(path: str | Path) -> "Settings":
        return load_config(Settings, Path(path))

    def save(self, path: str | Path) -> None:
        save_config(self, Path(path))
