"""From the signal's rate down to the encoder's: residual convolutions for raw signals, then patches."""

from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.frames import pad_frames, zero_padding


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

    def forward(self, signal: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        frames = signal.shape[1]
        padding = (self.size - self.stride, -frames % self.stride) if self.pad else (0, max(self.size - frames, 0))
        padded = pad_frames(zero_padding(signal, lengths), *padding)
        # A patch is one run of the flattened trial: position = tap * channels + channel.
        channels = signal.shape[2]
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

    def forward(self, signal: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        patches, lengths = self.halving(signal, lengths)
        hidden, _ = self.keeping(self.first(patches), lengths)
        return functional.gelu(self.second(hidden) + self.shortcut(patches)), lengths
