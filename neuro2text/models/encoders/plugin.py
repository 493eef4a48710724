"""A user's own encoder, named by its import path."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from neuro2text.errors import InputError, reading
from neuro2text.features.cache import WHOLE, Cache
from neuro2text.models.config import EncoderConfig, sized


class PluginEncoder(nn.Module):
    """Building one imports and runs the user's code: see `Model.load` for who may ask for that."""

    def __init__(self, inputs: int, config: EncoderConfig) -> None:
        super().__init__()
        self.path = sized(config.path)
        module, _, name = self.path.partition(":")
        with reading(self.path, "an encoder class"):
            encoder: Any = getattr(import_module(module), name)
            if not (isinstance(encoder, type) and issubclass(encoder, nn.Module)):
                raise InputError(f"{self.path}: an encoder must be a subclass of torch.nn.Module")
            built: Any = encoder(inputs, **config.options)
            self.encoder, self.width = built, int(built.width)
            self.lookahead = None if built.lookahead is None else int(built.lookahead)

    def forward(self, patches: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> list[Tensor]:
        """The user's class has no state to cache, so a stream runs it again on the whole trial so far."""
        if cache is WHOLE:
            return self._run(patches, lengths)
        earlier, first = cache.recall(self, (patches[:, :0], 0))
        patches = torch.cat([earlier, patches], 1)
        frames = patches.shape[1]
        end = frames if cache.last else max(frames - sized(self.lookahead), first)
        cache.keep(self, (patches, end))
        if end == first:
            return [patches.new_zeros(len(patches), 0, self.width)]
        return [layer[:, first:end] for layer in self._run(patches, torch.full_like(lengths, frames))]

    def _run(self, patches: Tensor, lengths: Tensor) -> list[Tensor]:
        found = self.encoder(patches, lengths)
        outputs = [found] if isinstance(found, Tensor) else list(found)
        if outputs[-1].shape != (expected := (*patches.shape[:2], self.width)):
            raise InputError(f"{self.path}: it returned the shape {tuple(outputs[-1].shape)}, not {expected}")
        return outputs
