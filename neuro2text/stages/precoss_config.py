"""The settings of the Precoss recipe."""

from typing import Annotated

from pydantic import Field, field_validator

from neuro2text.precoss.variants import VARIANTS
from neuro2text.stages.recipe import BaseRecipeConfig


class PrecossConfig(BaseRecipeConfig):
    variants: list[str] = Field(list(VARIANTS), min_length=1)
    compressions: list[Annotated[float, Field(gt=1, le=10)]] = Field([2, 3])  # for A and B, where they run
    leave_out: list[str] = Field([])  # ids, as shell patterns
    sentences: int | None = Field(None, ge=1)  # the first so many of the rest
    plot: str | None = None  # the id of the sentence to draw; by default the first

    @field_validator("variants", mode="before")
    @classmethod
    def _known(cls, names: object) -> list[str]:
        chosen = {str(name).strip().upper() for name in (names if isinstance(names, list) else str(names).split(","))}
        if unknown := sorted(chosen - VARIANTS.keys()):
            raise ValueError(f"there is no variant {unknown[0]}; choose among {', '.join(VARIANTS)}")
        return [name for name in VARIANTS if name in chosen]
