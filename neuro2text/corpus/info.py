"""What holds for a whole corpus."""

from typing import Self

from pydantic import model_validator

from neuro2text.io.config import Config


class CorpusInfo(Config):
    channels: tuple[str, ...]  # names, in column order
    units: tuple[str, ...] = ()  # one a channel, where known
    groups: tuple[str, ...] = ()  # one a channel: its electrode array or region, where known
    source: str = ""  # the format that it was read from
    simulated: bool = False

    @model_validator(mode="after")
    def _one_entry_a_channel(self) -> Self:
        if not self.channels or {len(self.units), len(self.groups)} - {0, len(self.channels)}:
            raise ValueError("name at least one channel, and give units and groups for all channels or none")
        return self

    @classmethod
    def numbered(cls, channels: int) -> Self:
        """For channels that have no names."""
        return cls(channels=tuple(str(index) for index in range(channels)))
