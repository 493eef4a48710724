"""The regression head: from the encoder's output to mel frames, or to a speech envelope."""

import math

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from neuro2text.features.frames import take_frames, valid_frames
from neuro2text.models.batch import Batch
from neuro2text.models.config import RegressionConfig, sized
from neuro2text.models.encoders import build_encoder
from neuro2text.voice.alignment import ctc_positions, ctc_times, dtw_positions, refined
from neuro2text.voice.distortion import CEPSTRA
from neuro2text.voice.harmonics import Harmonics

ROUNDING = 1e-6  # frames; keeps a frame that starts exactly on a boundary on its later side
VOICED_FIT = 0.65
PITCH_WEIGHT, PHONE_WEIGHT = 2.0, 0.2
DTW_PHONE_WEIGHT = 0.1


def interpolate(values: Tensor, positions: Tensor) -> Tensor:
    """(batch, frames, channels) at (batch, new frames) fractional frame numbers."""
    positions = positions.clamp(0, values.shape[1] - 1)
    before = positions.long()
    after, share = (before + 1).clamp(max=values.shape[1] - 1), (positions - before)[..., None].to(values.dtype)
    return torch.lerp(take_frames(values, before), take_frames(values, after), share)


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
        return hidden if logits is None else torch.cat([hidden, 4 * logits.detach().softmax(2).to(hidden.dtype)], 2)

    def frames(self, decoded: Tensor, first: int = 0) -> Tensor:
        """The (batch, frames, values) that start within the decoder's frames, of which `first` came before these."""
        values, source, _ = self._outputs(decoded, first)
        return self._assemble(values, source)

    def forward(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor) -> list[Tensor]:
        """Each trial's frames, up to the end of its last encoder frame."""
        frames = self.frames(self._decode(hidden, logits, lengths))
        return [row[: self._count(length)] for row, length in zip(frames, lengths.tolist(), strict=True)]

    def loss(
        self, hidden: Tensor, logits: Tensor | None, lengths: Tensor, batch: Batch, sources: Tensor | None = None
    ) -> Tensor:
        """`sources` says which signal frame each one was before augmentation changed the timing."""
        values, source, phones = self._outputs(self._decode(hidden, logits, lengths))
        positions, scored = self._positions(values, source, logits, lengths, batch, sources)
        wanted, loss, known = interpolate(sized(batch.speech).frames, positions), values.new_zeros(()), None
        if self.harmonics:
            pitch, fit = self.harmonics.match(wanted)
            voiced = scored & (fit > VOICED_FIT)
            loss = PITCH_WEIGHT * ((source[..., 0] - pitch).abs() * voiced).sum() / scored.sum()
            known = torch.where(
                voiced, pitch, source[..., 0].detach()
            )  # so that the ripple's depth is not averaged out
        if phones.shape[2]:
            sounding = _sounding_tokens(batch).gather(1, positions.round().long())
            loss = loss + PHONE_WEIGHT * functional.cross_entropy(phones[scored], sounding[scored])
        predicted = self._assemble(values, source, known)
        if self.config.loss == "correlation":
            return loss + 1 - _correlation(predicted, wanted, scored)
        errors = (predicted - wanted)[scored] / self.sd
        # Loudness and harmonics make up most of the error. The formants, which carry the words, count a second time.
        views = [errors, errors @ self.formants] if self.harmonics else [errors]
        return loss + sum(view.norm(dim=1).mean() for view in views) / math.sqrt(len(self.mean))

    def targets(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor, batch: Batch) -> list[Tensor]:
        """What the loss compares each trial's frames with: its speech, on the signal's timeline."""
        values, source, _ = self._outputs(self._decode(hidden, logits, lengths))
        positions, scored = self._positions(values, source, logits, lengths, batch)
        return [row[kept] for row, kept in zip(interpolate(sized(batch.speech).frames, positions), scored, strict=True)]

    @torch.no_grad()
    def _positions(
        self,
        values: Tensor,
        source: Tensor,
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
            warps = self._warps(self._assemble(values, source), logits, lengths, batch)
            padded = pad_sequence([torch.from_numpy(warp).float() for warp in warps], True)
            positions = functional.pad(padded, (0, values.shape[1] - padded.shape[1])).to(values.device)
        return torch.minimum(positions, ends - 1).clamp(min=0), scored

    def _count(self, encoder_frames: int) -> int:
        return math.ceil(encoder_frames * self._ratio - ROUNDING)

    def _decode(self, hidden: Tensor, logits: Tensor | None, lengths: Tensor) -> Tensor:
        inputs = self.inputs(hidden, logits)
        return self.decoder(inputs, lengths)[-1] if self.decoder else inputs

    def _outputs(self, decoded: Tensor, first: int = 0) -> tuple[Tensor, ...]:
        batch, frames, _ = decoded.shape
        times = torch.arange(self._count(first), self._count(first + frames), dtype=torch.float64) / self._ratio - first
        owners = (times + ROUNDING / self._ratio).floor().clamp(0, frames - 1)
        positions = (owners * self._knots + (times - owners) * (self._knots - 1)).to(decoded.device)
        knots = self.output(decoded).float().view(batch, frames * self._knots, sum(self._sizes))
        outputs = interpolate(knots, positions.expand(batch, -1)) if len(times) else knots[:, :0]
        return outputs.split(self._sizes, 2)

    def _assemble(self, values: Tensor, source: Tensor, pitch: Tensor | None = None) -> Tensor:
        frames = self.mean + self.sd * values
        if not self.harmonics:
            return frames
        ripples = self.harmonics(source[..., 0] if pitch is None else pitch)
        return frames + source[..., 1:].sigmoid() * ripples * self.ripple_depth

    def _warps(self, predicted: Tensor, logits: Tensor | None, lengths: Tensor, batch: Batch) -> list[np.ndarray]:
        """Each trial's positions in audio that has a timing of its own."""
        speech = sized(batch.speech)
        pairs = torch.cdist(predicted, speech.frames) / (self.sd * math.sqrt(len(self.mean)))  # (batch, ours, theirs)
        if logits is not None:
            times = (torch.arange(predicted.shape[1], device=logits.device) / self._ratio - 0.5).expand(len(logits), -1)
            posteriors = interpolate(logits.float().softmax(2), times)
            # CTC's blank stands for any sound, so it supports every token a little.
            surprise = -(posteriors + posteriors[..., :1] / posteriors.shape[2] + 1e-4).log()
            pairs += DTW_PHONE_WEIGHT * surprise.gather(2, _sounding_tokens(batch)[:, None].expand_as(pairs))
        trials = zip(pairs.float().cpu().numpy(), lengths.tolist(), speech.lengths.tolist(), strict=True)
        costs = [cost[: self._count(ours), :theirs] for cost, ours, theirs in trials]
        if self.config.audio == "unaligned":
            return [dtw_positions(cost) for cost in costs]
        log_probs, warps = sized(logits).float().log_softmax(2).cpu().numpy(), []
        labelled = zip(
            log_probs, lengths.tolist(), batch.targets.cpu().numpy(), speech.places.cpu().numpy(), strict=True
        )
        for cost, (scores, length, labels, places) in zip(costs, labelled, strict=True):
            middles = self._ratio * ctc_times(scores[:length], labels[labels > 0])
            warps.append(refined(ctc_positions(middles, places, len(cost)), cost))
        return warps


def _sounding_tokens(batch: Batch) -> Tensor:
    """(batch, audio frames), with the blank for a pause."""
    return functional.pad(batch.targets, (1, 0)).gather(1, sized(batch.speech).places + 1)


def _correlation(predicted: Tensor, wanted: Tensor, scored: Tensor) -> Tensor:
    """Pearson's r over time, as the mean over trials and values."""
    mask = scored[..., None]
    centred = [(one - (one * mask).sum(1, True) / mask.sum(1, True).clamp(min=1)) * mask for one in (predicted, wanted)]
    return functional.cosine_similarity(*centred, dim=1).mean()
