"""From the signal's rate down to the encoder's: residual convolutions for raw signals, then patches."""

from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.frames import zero_padding


class Patches(nn.Module):
    """Joins `size` frames into one, every `stride` frames."""

    def __init__(self, size: int, stride: int, pad: bool = True) -> None:
        super().__init__()
        self.size, self.stride, self.pad = size, stride, pad
        self.lookahead = 0 if pad else size - stride

    def output_lengths(self, lengths: Tensor) -> Tensor:
        if self.pad:
            return (lengths + self.stride - 1) // self.stride
        return (lengths - self.size).clamp(min=0) // self.stride + 1

    def forward(self, signal: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> tuple[Tensor, Tensor]:
        batch, _, channels = signal.shape
        before, after = (self.size - self.stride, self.stride - 1) if self.pad else (0, 0)
        signal = zero_padding(signal, lengths) if cache is WHOLE else signal
        padded = cache.window(self, signal, self.size, before, after, self.stride)
        if padded.shape[1] < self.size:
            return signal.new_zeros(batch, 0, self.size * channels), self.output_lengths(lengths)
        # A patch is one run of the flattened trial: position = tap * channels + channel.
        patches = padded.flatten(1).unfold(1, self.size * channels, self.stride * channels)
        return patches.contiguous(), self.output_lengths(lengths)


class ResidualBlock(nn.Module):
    """Two causal convolutions and a shortcut, which halve the frame rate."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.halving, self.keeping = Patches(4, 2), Patches(3, 1)
        self.first = nn.Sequential(nn.Linear(4 * inputs, width), nn.LayerNorm(width), nn.GELU())
        self.second = nn.Sequential(nn.Linear(3 * width, width), nn.LayerNorm(width))
        self.shortcut = nn.Linear(4 * inputs, width)

    def forward(self, signal: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> tuple[Tensor, Tensor]:
        patches, lengths = self.halving(signal, lengths, cache)
        hidden, _ = self.keeping(self.first(patches), lengths, cache)
        return functional.gelu(self.second(hidden) + self.shortcut(patches)), lengths
