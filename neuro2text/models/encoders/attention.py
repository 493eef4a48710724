"""Self-attention over a bounded window, with a learned bias for each relative position."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.frames import valid_frames
from neuro2text.models.dropout import Dropout


class SelfAttention(nn.Module):
    """A pre-norm residual block. Each frame sees itself, `past` frames before it and `future` frames after."""

    def __init__(self, width: int, heads: int, past: int, future: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.past, self.future = heads, past, future
        self.norm = nn.LayerNorm(width)
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)
        # Heads start with different reaches, the shortest of about two frames: CTC needs local evidence first.
        slopes = 0.5 ** torch.linspace(1, 5, heads)
        self.position_bias = nn.Parameter(-slopes[:, None] * torch.arange(-past, future + 1).abs())
        self.dropout = Dropout(dropout)

    def forward(self, hidden: Tensor, lengths: Tensor) -> Tensor:
        batch, frames, _ = hidden.shape
        projected = self.inward(self.norm(hidden)).view(batch, frames, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each (batch, heads, frames, head width)
        times = torch.arange(frames, device=hidden.device)
        offsets = times - times[:, None]  # (queries, keys)
        bias = self.position_bias[:, offsets.clamp(-self.past, self.future) + self.past]
        visible = (offsets >= -self.past) & (offsets <= self.future) & valid_frames(lengths, frames)[:, None, None]
        mask = torch.where(visible | (offsets == 0), bias, -torch.inf)  # padding sees itself, to stay finite
        mixed = functional.scaled_dot_product_attention(query, key, value, mask.to(query.dtype))
        return hidden + self.dropout(self.outward(mixed.transpose(1, 2).flatten(2)))
