"""How a language model is built."""

from pathlib import Path

from pydantic import Field

from neuro2text.io.config import Config


class LmConfig(Config):
    order: int = Field(default=4, ge=1, le=32)
    lexicon: Path | None = None  # replaces CMUdict, and all its words can be decoded
    vocabulary: Path | None = None  # a closed list of words
    most_words: int = Field(default=500_000, ge=1)  # rarer words than these count as unknown
    max_mb: float | None = Field(default=None, gt=0)  # prunes the folder to this size
