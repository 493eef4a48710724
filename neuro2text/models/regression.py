"""The regression head: from the encoder's output to mel frames, or to a speech envelope."""

import math

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from neuro2text.features.frames import valid_frames
from neuro2text.models.batch import Batch
from neuro2text.models.config import RegressionConfig, sized
from neuro2text.models.encoders import build_encoder
from neuro2text.models.warping import ctc_warps, interpolate, pair_costs, sounding_tokens
from neuro2text.voice.alignment import dtw_positions
from neuro2text.voice.distortion import CEPSTRA
from neuro2text.voice.harmonics import Harmonics

ROUNDING = 1e-6  # frames; keeps a frame that starts exactly on a boundary on its later side
VOICED_FIT = 0.65  # the cosine with its best ripple, above which a target frame has a pitch
POSTERIOR_GAIN = 4.0  # so that one probability is heard among the encoder's many values
PITCH_WEIGHT, PHONE_WEIGHT = 2.0, 0.2


class RegressionHead(nn.Module):
    """A decoder reads the encoder's output and the token posteriors, at the encoder's rate. Each of its frames gives
    values at evenly spaced knots from its start to its end, between which the output frames are interpolated. So the
    two rates need no common divisor, and only the decoder has state."""

    mean: Tensor
    sd: Tensor
    formants: Tensor

    def __init__(self, width: int, tokens: int, config: RegressionConfig, signal_rate: float, stride: int) -> None:
        super().__init__()
        self.config, is_mel = config, config.target == "mel"
        self.rate, size = (config.mel.frame_rate, config.mel.bands) if is_mel else (signal_rate, 1)
        self._per_signal_frame = self.rate / signal_rate
        self._ratio = stride * self._per_signal_frame  # output frames an encoder frame
        self._knots = math.ceil(self._ratio - ROUNDING) + 1
        self.decoder = build_encoder(width + tokens, config.decoder) if config.decoder else None
        self.harmonics = Harmonics(config.mel) if is_mel else None
        self._sizes = [size, 2 * is_mel, tokens * is_mel]  # values; pitch and voicing; the token that is sounding
        self.output = nn.Linear(self.decoder.width if self.decoder else width + tokens, self._knots * sum(self._sizes))
        self.ripple_depth = nn.Parameter(torch.ones(size)) if is_mel else None
        cosines = dct(np.eye(size, dtype=np.float32), norm="ortho")[:, 1 : CEPSTRA + 1]
        self.register_buffer("formants", torch.from_numpy(cosines), persistent=False)
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("sd", torch.ones(()))

    def length(self, signal_frames: int) -> int:
        """The output frames that start within that many signal frames."""
        return math.ceil(signal_frames * self._per_signal_frame - ROUNDING)

    def inputs(self, hidden: Tensor, logits: Tensor | None) -> Tensor:
        if logits is None:
            return hidden
        posteriors = POSTERIOR_GAIN * logits.detach().softmax(2).to(hidden.dtype)
        return torch.cat([hidden, posteriors], 2)

    def frames(self, decoded: Tensor, first: int = 0) -> Tensor:
        """The (batch, frames, values) that start within the decoder's frames, of which `first` came before these."""
        values, larynx, _ = self._outputs(decoded, first)
        return self._assemble(values, larynx)

    def forward(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor) -> list[Tensor]:
        """Each trial's frames, up to the end of its last encoder frame."""
        frames = self.frames(self._decode(hidden, logits, lengths))
        return [row[: self._count(length)] for row, length in zip(frames, lengths.tolist(), strict=True)]

    def loss(
        self, hidden: Tensor, logits: Tensor | None, lengths: Tensor, batch: Batch, sources: Tensor | None = None
    ) -> Tensor:
        """`sources` says which signal frame each one was before augmentation changed the timing."""
        values, larynx, phones = self._outputs(self._decode(hidden, logits, lengths))
        positions, scored = self._positions(values, larynx, logits, lengths, batch, sources)
        wanted, loss, known = interpolate(sized(batch.speech).frames, positions), values.new_zeros(()), None
        if self.harmonics:
            pitch, fit = self.harmonics.match(wanted)
            voiced = scored & (fit > VOICED_FIT)
            loss = PITCH_WEIGHT * ((larynx[..., 0] - pitch).abs() * voiced).sum() / scored.sum()
            # With the true pitch in training, the ripple lines up with the target's, and its depth is not averaged out.
            known = torch.where(voiced, pitch, larynx[..., 0].detach())
        if phones.shape[2]:
            sounding = sounding_tokens(batch).gather(1, positions.round().long())
            loss = loss + PHONE_WEIGHT * functional.cross_entropy(phones[scored], sounding[scored])
        predicted = self._assemble(values, larynx, known)
        if self.config.loss == "correlation":
            return loss + 1 - _correlation(predicted, wanted, scored)
        errors = (predicted - wanted) / self.sd
        views = [errors[scored]]
        if self.harmonics:
            # Loudness and harmonics make up most of the error. The formants carry the words, so they count again, and
            # so do their slopes, which also hides the seams between the decoder's frames.
            formants = errors @ self.formants
            views += [formants[scored], (formants[:, 2:] - formants[:, :-2])[scored[:, 2:]]]
        return loss + sum(view.norm(dim=1).sum() for view in views) / (scored.sum() * math.sqrt(len(self.mean)))

    def targets(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor, batch: Batch) -> list[Tensor]:
        """What the loss compares each trial's frames with: its speech, on the signal's timeline."""
        values, larynx, _ = self._outputs(self._decode(hidden, logits, lengths))
        positions, scored = self._positions(values, larynx, logits, lengths, batch)
        return [row[kept] for row, kept in zip(interpolate(sized(batch.speech).frames, positions), scored, strict=True)]

    @torch.no_grad()
    def _positions(
        self,
        values: Tensor,
        larynx: Tensor,
        logits: Tensor | None,
        lengths: Tensor,
        batch: Batch,
        sources: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """For each of the (batch, frames) outputs, its fractional frame in the speech, and whether it has one."""
        ends, counts = sized(batch.speech).lengths[:, None], [self._count(length) for length in lengths.tolist()]
        scored = valid_frames(lengths.new_tensor(counts), values.shape[1])
        if self.config.audio == "aligned":
            positions = torch.arange(values.shape[1], device=values.device).float().expand(len(values), -1)
            if sources is not None:
                scale = self._per_signal_frame
                positions = scale * interpolate(sources[..., None], positions / scale)[..., 0]
            scored &= positions < ends - 0.5
        else:
            costs = pair_costs(self._assemble(values, larynx), counts, self.sd, logits, self._ratio, batch)
            if self.config.audio == "tts":
                warps = ctc_warps(costs, sized(logits), lengths, self._ratio, batch)
            else:
                warps = [dtw_positions(cost) for cost in costs]
            padded = pad_sequence([torch.from_numpy(warp).float() for warp in warps], True)
            positions = functional.pad(padded, (0, values.shape[1] - padded.shape[1])).to(values.device)
        return torch.minimum(positions, ends - 1).clamp(min=0), scored

    def _count(self, encoder_frames: int) -> int:
        return math.ceil(encoder_frames * self._ratio - ROUNDING)

    def _decode(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor) -> Tensor:
        inputs = self.inputs(hidden, logits)
        return self.decoder(inputs, lengths)[-1] if self.decoder else inputs

    def _outputs(self, decoded: Tensor, first: int = 0) -> tuple[Tensor, ...]:
        """The three parts of `_sizes`, each (batch, output frames, its size)."""
        batch, frames, _ = decoded.shape
        times = torch.arange(self._count(first), self._count(first + frames), dtype=torch.float64) / self._ratio - first
        owners = (times + ROUNDING / self._ratio).floor().clamp(0, frames - 1)
        positions = (owners * self._knots + (times - owners) * (self._knots - 1)).to(decoded.device)
        knots = self.output(decoded).float().view(batch, frames * self._knots, sum(self._sizes))
        outputs = interpolate(knots, positions.expand(batch, -1)) if len(times) else knots[:, :0]
        return outputs.split(self._sizes, 2)

    def _assemble(self, values: Tensor, larynx: Tensor, pitch: Tensor | None = None) -> Tensor:
        frames = self.mean + self.sd * values
        if not self.harmonics:
            return frames
        ripples = self.harmonics(larynx[..., 0] if pitch is None else pitch)
        return frames + larynx[..., 1:].sigmoid() * ripples * self.ripple_depth


def _correlation(predicted: Tensor, wanted: Tensor, scored: Tensor) -> Tensor:
    """Pearson's r over time, as the mean over trials and values."""
    mask = scored[..., None]
    centred = [(one - (one * mask).sum(1, True) / mask.sum(1, True).clamp(min=1)) * mask for one in (predicted, wanted)]
    return functional.cosine_similarity(centred[0], centred[1], dim=1).mean()
