"""From the encoder's output to tokens: CTC, diphone CTC, and an attention decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.frames import valid_frames
from neuro2text.models.config import HeadConfig

DIPHONE_SHARE = 0.4
DECODER_SHARE = 0.5  # the rest of an attention head's loss is CTC, without which it is slow to find the alignment


def ctc_loss(logits: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
    """The mean over trials of the loss a token. An infinite loss is never zeroed: training screens trials first."""
    log_probs = logits.float().log_softmax(2).transpose(0, 1)  # (frames, batch, tokens)
    return functional.ctc_loss(log_probs, targets, lengths, (targets > 0).sum(1))


class CtcHead(nn.Module):
    def __init__(self, width: int, tokens: int, outputs: int | None = None) -> None:
        super().__init__()
        self.tokens = tokens
        self.output = nn.Linear(width, outputs or tokens)
        with torch.no_grad():  # about a sixth of the mass starts on the blank
            self.output.bias[0] = torch.tensor(self.output.out_features / 5).log()

    def forward(self, hidden: Tensor) -> Tensor:
        return self.output(hidden)  # (batch, frames, tokens) logits

    def loss(self, hidden: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        return ctc_loss(self(hidden), lengths, targets)


class DiphoneHead(CtcHead):
    """Predicts pairs of the previous and the present phoneme, and sums over the previous one."""

    def __init__(self, width: int, tokens: int) -> None:
        super().__init__(width, tokens, outputs=1 + tokens * (tokens - 1))

    def _phonemes(self, logits: Tensor) -> Tensor:
        pairs = logits[..., 1:].unflatten(2, (self.tokens, self.tokens - 1))  # (batch, frames, previous, present)
        return torch.cat([logits[..., :1], pairs.logsumexp(2)], 2)

    def forward(self, hidden: Tensor) -> Tensor:
        return self._phonemes(self.output(hidden))

    def loss(self, hidden: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        logits = self.output(hidden)
        previous = functional.pad(targets, (1, 0))[:, :-1]  # the blank stands before the first phoneme
        diphones = (previous * (self.tokens - 1) + targets) * (targets > 0)
        losses = ctc_loss(self._phonemes(logits), lengths, targets), ctc_loss(logits, lengths, diphones)
        return torch.lerp(*losses, DIPHONE_SHARE)


def _with_positions(hidden: Tensor) -> Tensor:
    _, steps, width = hidden.shape
    speeds = 1000 ** -torch.linspace(0, 1, (width + 1) // 2, device=hidden.device)
    angles = torch.arange(steps, device=hidden.device)[:, None] * speeds
    return hidden + torch.cat([angles.sin(), angles.cos()], 1)[:, :width]


class AttentionHead(CtcHead):
    """A Transformer decoder beside a CTC output. Token 0 starts and ends its sentences."""

    def __init__(self, width: int, tokens: int, layers: int) -> None:
        super().__init__(width, tokens)
        heads = next(count for count in (4, 2, 1) if width % count == 0)
        self.embedding = nn.Embedding(tokens, width)
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, heads, 2 * width, 0.1, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.next_token = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, tokens))

    def _decode(self, hidden: Tensor, lengths: Tensor, history: Tensor) -> Tensor:
        memory, state = _with_positions(hidden), _with_positions(self.embedding(history))
        causal = nn.Transformer.generate_square_subsequent_mask(history.shape[1], history.device)
        padding = ~valid_frames(lengths, hidden.shape[1])
        for layer in self.layers:
            state = layer(state, memory, causal, memory_key_padding_mask=padding, tgt_is_causal=True)
        return state  # (batch, tokens so far, width)

    def loss(self, hidden: Tensor, lengths: Tensor, targets: Tensor) -> Tensor:
        state = self._decode(hidden, lengths, functional.pad(targets, (1, 0)))
        scored = valid_frames((targets > 0).sum(1) + 1, state.shape[1])
        wanted = functional.pad(targets, (0, 1))[scored]
        decoder = functional.cross_entropy(self.next_token(state[scored]).float(), wanted, label_smoothing=0.1)
        return torch.lerp(super().loss(hidden, lengths, targets), decoder, DECODER_SHARE)

    def generate(self, hidden: Tensor, lengths: Tensor) -> list[list[int]]:
        """Greedy decoding from the head's own output; it never sees a reference."""
        history = lengths.new_zeros(len(hidden), 1)
        running = torch.ones_like(lengths, dtype=torch.bool)
        while running.any():
            chosen = torch.zeros_like(lengths)
            state = self._decode(hidden[running], lengths[running], history[running])
            chosen[running] = self.next_token(state[:, -1]).argmax(1)
            running = (chosen > 0) & (history.shape[1] < lengths)
            history = torch.cat([history, chosen[:, None]], 1)
        return [row[row > 0].tolist() for row in history]


def build_head(width: int, tokens: int, config: HeadConfig) -> CtcHead:
    if config.kind == "attention":
        return AttentionHead(width, tokens, config.layers)
    return (DiphoneHead if config.kind == "diphone" else CtcHead)(width, tokens)
