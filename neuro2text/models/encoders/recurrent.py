"""GRU and LSTM encoders, forward or bidirectional, with optional self-attention."""

import torch
from torch import Tensor, nn

from neuro2text.features.cache import WHOLE, Cache
from neuro2text.features.frames import take_frames
from neuro2text.models.config import EncoderConfig, sized
from neuro2text.models.dropout import Dropout
from neuro2text.models.encoders.attention import SelfAttention


def _initialise(module: nn.Module) -> None:
    for name, weight in module.named_parameters():
        if name.startswith("weight_hh"):
            nn.init.orthogonal_(weight)
        elif name.startswith("weight_ih"):
            nn.init.xavier_uniform_(weight)


class Recurrence(nn.Module):
    """One layer in one direction."""

    def __init__(self, inputs: int, width: int, lstm: bool) -> None:
        super().__init__()
        self.lstm = lstm
        self.rnn = (nn.LSTM if lstm else nn.GRU)(inputs, width, batch_first=True)
        _initialise(self.rnn)

    def forward(self, hidden: Tensor, start: Tensor, cache: Cache = WHOLE) -> Tensor:
        first = (start[None], torch.zeros_like(start[None])) if self.lstm else start[None]
        outputs, state = self.rnn(hidden, cache.recall(self, first))
        cache.keep(self, state)
        return outputs


class AttentiveRecurrence(nn.Module):
    """A layer whose every step also reads a summary of its own last `window` states, chosen by attention."""

    def __init__(self, inputs: int, width: int, lstm: bool, heads: int, window: int) -> None:
        super().__init__()
        self.lstm, self.heads, self.window = lstm, heads, window
        self.cell = (nn.LSTMCell if lstm else nn.GRUCell)(inputs + width, width)
        self.query = nn.Linear(width, width)
        _initialise(self.cell)

    def forward(self, hidden: Tensor, start: Tensor, cache: Cache = WHOLE) -> Tensor:
        state, outputs = cache.recall(self, ((start, torch.zeros_like(start)) if self.lstm else start, [start]))
        for frame in hidden.unbind(1):
            query = self.query(outputs[-1]).view(len(start), self.heads, 1, -1)
            recent = [output.view(len(start), self.heads, -1) for output in outputs[-self.window :]]
            memory = torch.stack(recent, 2).to(query.dtype)  # (batch, heads, window, head width)
            summary = nn.functional.scaled_dot_product_attention(query, memory, memory).flatten(1)
            state = self.cell(torch.cat([frame, summary], 1), state)
            outputs.append(state[0] if self.lstm else state)
        cache.keep(self, (state, outputs[-self.window :]))
        return torch.stack(outputs[-hidden.shape[1] :], 1)


def _reverse(hidden: Tensor, lengths: Tensor) -> Tensor:
    """Reverses each trial within its own length, so that its padding still comes last."""
    return take_frames(
        hidden, (lengths[:, None] - 1 - torch.arange(hidden.shape[1], device=hidden.device)).clamp(min=0)
    )


class RecurrentEncoder(nn.Module):
    def __init__(self, inputs: int, config: EncoderConfig) -> None:
        super().__init__()
        units, depth, lstm = sized(config.width), sized(config.layers), config.kind == "lstm"
        directions = 2 if config.bidirectional else 1
        self.width, self.lookahead = directions * units, None if config.bidirectional else 0
        self.embedding = nn.Linear(inputs, self.width) if config.attention == "input" else nn.Identity()

        def direction(layer: int) -> nn.Module:
            size = inputs if layer == 0 and config.attention != "input" else self.width
            if config.attention == "recurrence" and layer == depth - 1:
                return AttentiveRecurrence(size, units, lstm, config.heads, config.window)
            return Recurrence(size, units, lstm)

        self.layers = nn.ModuleList(nn.ModuleList(direction(i) for _ in range(directions)) for i in range(depth))
        self.start = nn.Parameter(torch.zeros(units))  # one initial state for all layers
        self.dropout = Dropout(sized(config.dropout))
        self.attend_after = {"input": 0, "middle": depth // 2, "output": depth}.get(config.attention)
        if self.attend_after is not None:
            future = config.window if config.bidirectional else 0
            self.attention = SelfAttention(self.width, config.heads, config.window, future, sized(config.dropout))

    def forward(self, patches: Tensor, lengths: Tensor, cache: Cache = WHOLE) -> list[Tensor]:
        if not patches.shape[1]:
            return [patches.new_zeros(len(patches), 0, self.width)] * len(self.layers)
        hidden, outputs = self.embedding(patches), list[Tensor]()
        start = self.start.repeat(len(patches), 1)
        if self.attend_after == 0:
            hidden = self.attention(hidden, lengths, cache)
        for layer in self.layers:
            forward, *backward = layer.children()
            source = self.dropout(hidden) if outputs else hidden
            hidden = forward(source, start, cache)
            if backward:
                hidden = torch.cat([hidden, _reverse(backward[0](_reverse(source, lengths), start), lengths)], 2)
            if self.attend_after == len(outputs) + 1:
                hidden = self.attention(hidden, lengths, cache)
            outputs.append(hidden)
        return outputs
