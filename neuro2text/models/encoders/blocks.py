"""Encoders that are a linear embedding and a stack of residual layers: convolutional, Transformer and Conformer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.frames import convolve_channels, zero_padding
from neuro2text.models.config import EncoderConfig, sized
from neuro2text.models.dropout import Dropout
from neuro2text.models.encoders.attention import SelfAttention
from neuro2text.models.linear import Linear


class FeedForward(nn.Module):
    def __init__(self, width: int, expansion: int, dropout: float, weight: float = 1.0) -> None:
        super().__init__()
        inner = expansion * width
        self.layers = nn.Sequential(
            nn.LayerNorm(width), Linear(width, inner), nn.SiLU(), Linear(inner, width), Dropout(dropout)
        )
        self.weight = weight

    def forward(self, hidden: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> Tensor:
        return torch.add(hidden, self.layers(hidden), alpha=self.weight)


class GatedConvolution(nn.Module):
    """The Conformer's convolution block, without the batch norm that would let trials affect each other."""

    def __init__(self, width: int, past: int, future: int, dropout: float) -> None:
        super().__init__()
        self.past, self.future = past, future
        taps = past + 1 + future
        self.norm = nn.LayerNorm(width)
        self.inward, self.outward = Linear(width, 2 * width), Linear(width, width)
        self.filters = nn.Parameter(torch.empty(width, taps).uniform_(-1, 1) / taps**0.5)
        self.bias = nn.Parameter(torch.zeros(width))
        self.dropout = Dropout(dropout)

    def forward(self, hidden: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> Tensor:
        gated = functional.glu(self.inward(self.norm(hidden)))
        gated = zero_padding(gated, lengths) if self.future else gated
        padded = cache.window(self, gated, self.filters.shape[1], self.past, self.future)
        mixed = self.dropout(self.outward(functional.silu(convolve_channels(padded, self.filters, self.bias))))
        return cache.delay((self, "shortcut"), hidden, mixed.shape[1]) + mixed


def _layer(config: EncoderConfig, future: int) -> list[nn.Module]:
    width, dropout = sized(config.width), sized(config.dropout)
    if config.kind == "conv":
        return [GatedConvolution(width, config.kernel - 1, future, dropout)]
    if config.kind == "transformer":
        return [SelfAttention(width, config.heads, config.window, future, dropout), FeedForward(width, 4, dropout)]
    return [
        FeedForward(width, 2, dropout, weight=0.5),
        SelfAttention(width, config.heads, config.window, 0, dropout),
        GatedConvolution(width, config.kernel - 1, future, dropout),
        FeedForward(width, 2, dropout, weight=0.5),
    ]


class BlockEncoder(nn.Module):
    def __init__(self, inputs: int, config: EncoderConfig) -> None:
        super().__init__()
        self.width, self.lookahead, depth = sized(config.width), sized(config.lookahead), sized(config.layers)
        self.embedding = nn.Sequential(Linear(inputs, self.width), Dropout(sized(config.dropout)))
        futures = [(self.lookahead + depth - 1 - index) // depth for index in range(depth)]  # shared out evenly
        self.layers = nn.ModuleList(nn.ModuleList(_layer(config, future)) for future in futures)
        self.norm = nn.LayerNorm(self.width)

    def forward(self, patches: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> list[Tensor]:
        hidden, outputs = self.embedding(patches), []
        for layer in self.layers:
            for block in layer.children():
                hidden = block(hidden, lengths, cache)
            outputs.append(hidden)
        return [*outputs[:-1], self.norm(hidden)]
