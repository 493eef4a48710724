"""The whole path from a batch of signals to token scores and mel frames."""

from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor, nn

from neuro2text.errors import InputError
from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.normalise import Normaliser
from neuro2text.features.smoothing import Smoother
from neuro2text.models.batch import Batch, ctc_frames
from neuro2text.models.config import ModelSpec, sized
from neuro2text.models.encoders import build_encoder
from neuro2text.models.front_end import Patches, ResidualBlock
from neuro2text.models.heads import CtcHead, build_head
from neuro2text.models.input_layers import DayLayer, Projection

if TYPE_CHECKING:
    from neuro2text.models.regression import RegressionHead


class Augmentation(Protocol):
    def add_noise(self, signal: Tensor) -> Tensor: ...

    def change_timing(
        self, signal: Tensor, lengths: Tensor, shortest: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]: ...


class Network(nn.Module):
    """Normalising, smoothing, the input layer, the front end, patches, the encoder and the heads, in that order."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        config, sessions, width = spec.model, len(spec.sessions), len(spec.channels)
        self.normaliser = Normaliser(sessions, width) if config.normalise else None
        self.smoother = Smoother(config.smoothing) if config.smoothing else None
        self.input_layer: Projection | DayLayer | None = None
        if config.input.kind == "projection":
            self.input_layer = Projection(sessions, width, sized(config.input.width), sized(config.input.per_session))
        elif config.input.kind == "day":
            self.input_layer = DayLayer(sessions, width, config.input.dropout)
        width = self.input_layer.width if self.input_layer else width
        self.front_end = nn.ModuleList()
        if config.front_end:
            for _ in range(config.front_end.blocks):
                self.front_end.append(ResidualBlock(width, config.front_end.width))
                width = config.front_end.width
        self.patches = Patches(sized(config.patch.size), sized(config.patch.stride), config.patch.pad)
        self.encoder = build_encoder(width * self.patches.size, config.encoder)
        self.head = build_head(self.encoder.width, len(spec.tokens), config.head) if spec.tokens else None
        self.intermediate = config.head.intermediate
        self.middle_head = CtcHead(self.encoder.width, len(spec.tokens)) if self.intermediate else None
        self._halvings = 2 ** len(self.front_end)
        self.stride = self._halvings * self.patches.stride  # signal frames an output frame
        self.regression: RegressionHead | None = None
        if config.regression:
            from neuro2text.models import regression  # Numba and SciPy would slow the start of every text model

            sizes = self.encoder.width, len(spec.tokens)
            self.regression = regression.RegressionHead(*sizes, config.regression, spec.rate, self.stride)

    @property
    def lookahead(self) -> int | None:
        """Output frame t depends only on signal frames before (t + 1) * stride + lookahead. None: no bound."""
        if self.encoder.lookahead is None:
            return None
        smoothing = self.smoother.lookahead if self.smoother else 0
        return smoothing + self.patches.lookahead * self._halvings + self.encoder.lookahead * self.stride

    def output_lengths(self, lengths: Tensor) -> Tensor:
        lengths = (lengths - (self.smoother.lost_frames if self.smoother else 0)).clamp(min=1)
        return self.patches.output_lengths((lengths + self._halvings - 1) // self._halvings)

    def input_parameters(self) -> list[nn.Parameter]:
        """What recalibration should change. A batch gives gradients only to the rows of its own sessions."""
        if self.input_layer is None:
            return list(next(module for module in self.encoder.modules() if module._parameters).parameters(False))
        named = dict(self.input_layer.named_parameters())
        return [value for name, value in named.items() if name.startswith("session_")] or list(named.values())

    def encode(
        self, batch: Batch, augment: Augmentation | None = None, cache: Cache = WHOLE
    ) -> tuple[list[Tensor], Tensor]:
        """Each encoder layer's (batch, output frames, width), and the output lengths."""
        return self._encode(batch, augment, cache)[:2]

    def _encode(
        self, batch: Batch, augment: Augmentation | None, cache: Cache = WHOLE
    ) -> tuple[list[Tensor], Tensor, Tensor | None]:
        """Also where each signal frame came from, if augmentation moved them."""
        signal, lengths, sources = batch.signal, batch.lengths, None
        signal = self.normaliser(signal, batch.sessions) if self.normaliser else signal.clone()
        if augment:
            signal = augment.add_noise(signal)
        if self.smoother:
            signal, lengths = self.smoother(signal, lengths, cache)
        if self.input_layer:
            signal = self.input_layer(signal, batch.sessions)
        if augment:  # after the input layer, where a projection has made the signal narrow
            shortest = ctc_frames(batch.targets) * self.stride + self.patches.lookahead * self._halvings
            signal, lengths, sources = augment.change_timing(signal, lengths, shortest)
        for block in self.front_end:
            signal, lengths = block(signal, lengths, cache)
        patches, lengths = self.patches(signal, lengths, cache)
        return self.encoder(patches, lengths, cache), lengths, sources

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """(batch, output frames, tokens) logits, and the output lengths."""
        layers, lengths = self.encode(batch)
        return sized(self.head)(layers[-1]), lengths

    def loss(self, batch: Batch, augment: Augmentation | None = None) -> Tensor:
        """Of the token head, and of the regression head if the batch has its targets."""
        layers, lengths, sources = self._encode(batch, augment)
        if self.regression is None or batch.speech is None:
            return self._token_loss(layers, lengths, batch)
        loss = self.regression.loss(layers[-1], self.logits(layers[-1]), lengths, batch, sources)
        return self._token_loss(layers, lengths, batch) + self.regression.config.weight * loss if self.head else loss

    def logits(self, hidden: Tensor) -> Tensor | None:
        return self.head(hidden) if self.head else None

    def _token_loss(self, layers: list[Tensor], lengths: Tensor, batch: Batch) -> Tensor:
        loss = sized(self.head).loss(layers[-1], lengths, batch.targets)
        if self.middle_head is None:
            return loss
        if len(layers) < 2:
            raise InputError("model.head.intermediate needs an encoder with at least two layers")
        middle = self.middle_head.loss(layers[len(layers) // 2 - 1], lengths, batch.targets)
        return torch.lerp(loss, middle, self.intermediate)
