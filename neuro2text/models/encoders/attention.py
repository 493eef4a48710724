"""Self-attention over a bounded window, with a learned bias for each relative position."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.frames import valid_frames
from neuro2text.models.dropout import Dropout
from neuro2text.models.linear import Linear


class SelfAttention(nn.Module):
    """A pre-norm residual block. Each frame sees itself, `past` frames before it and `future` frames after."""

    def __init__(self, width: int, heads: int, past: int, future: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.past, self.future = heads, past, future
        self.norm = nn.LayerNorm(width)
        self.inward, self.outward = Linear(width, 3 * width), Linear(width, width)
        # Heads start with different reaches, the shortest of about two frames: CTC needs local evidence first.
        slopes = 0.5 ** torch.linspace(1, 5, heads)
        self.position_bias = nn.Parameter(-slopes[:, None] * torch.arange(-past, future + 1).abs())
        self.dropout = Dropout(dropout)

    def forward(self, hidden: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> Tensor:
        projected = cache.after_recent(self, self.inward(self.norm(hidden)), self.past + self.future)
        frames = projected.shape[1]
        first = max(frames - hidden.shape[1] - self.future, 0)  # frames before it have had their turn as queries
        end = frames if cache.last else max(frames - self.future, first)
        hidden = cache.delay((self, "shortcut"), hidden, end - first)
        # Each is (batch, heads, frames, head width).
        query, key, value = projected.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if cache is not WHOLE and end - first == 1:  # the usual step: every kept frame is visible, so no mask is built
            mask = self.position_bias.detach()[None, :, None, self.past - first : self.past - first + frames]
        else:
            mask = self._mask(first, end, frames, lengths)
        mixed = functional.scaled_dot_product_attention(query[:, :, first:end], key, value, mask.to(query.dtype))
        return hidden + self.dropout(self.outward(mixed.transpose(1, 2).flatten(2)))

    def _mask(self, first: int, end: int, frames: int, lengths: Tensor) -> Tensor:
        """(batch, heads, queries, keys) biases for the queries from `first` to `end`."""
        times = torch.arange(frames, device=lengths.device)
        offsets = times - times[first:end, None]  # (queries, keys)
        bias = self.position_bias[:, offsets.clamp(-self.past, self.future) + self.past]
        visible = (offsets >= -self.past) & (offsets <= self.future) & valid_frames(lengths, frames)[:, None, None]
        return torch.where(visible | (offsets == 0), bias, -torch.inf)  # padding sees itself, to stay finite
