"""One trial through a model, a chunk at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neuro2text.errors import InputError
from neuro2text.features.cache import UNENDING, Cache
from neuro2text.features.raw import RawStream
from neuro2text.features.sessions import session_rows
from neuro2text.models.batch import Batch
from neuro2text.models.config import sized
from neuro2text.models.model import Model
from neuro2text.models.regression import RegressionHead


class Output(NamedTuple):
    log_probs: np.ndarray  # (frames, tokens); no frames from a model without tokens
    mel: np.ndarray | None  # (frames, bands), if it was asked for
    features: np.ndarray  # (frames, channels) that the network read, after any raw front end


class ModelStream:
    """Joined up, the outputs are `model.log_probs` and `model.mel` of the whole trial, to rounding error."""

    def __init__(self, model: Model, session: str = "", mel: bool = False) -> None:
        if model.lookahead_seconds is None:
            cause = "it reads the whole trial before it answers (a bidirectional encoder, or a word classifier)"
            raise InputError(f"this model cannot run live: {cause}; train one with a bounded look-ahead")
        self.lookahead_seconds = self.mel_lookahead_seconds = model.lookahead_seconds
        self._network, self._cache = model.network.eval(), Cache()
        self._voice = model.regression_head if mel and model.mel_definition else None
        if self._voice and self._voice.decoder:
            if self._voice.decoder.lookahead is None:
                raise InputError("this model cannot speak live: its mel decoder is bidirectional")
            self.mel_lookahead_seconds += self._voice.decoder.lookahead * model.frame_seconds
        raw = model.spec.raw
        self.rate, self.channels = model.spec.signal.rate, model.spec.signal.channels  # of what `push` takes
        hop = raw.hop if raw else 1
        self.stride = model.network.stride * hop  # of its frames an encoder step
        self._phase = sized(model.network.lookahead) * hop % self.stride
        self._raw = RawStream(raw) if raw else None
        self._sessions = torch.tensor([model.session_index(session)])
        self._lengths = torch.tensor([UNENDING], device=model.device)
        self._signal_frames = self._decoded_frames = self._mel_frames = 0

    def until_step(self, frames: int) -> int:
        """How many more, after so many frames, complete an encoder step."""
        return self.stride - (frames - self._phase) % self.stride

    def resting_signal(self) -> np.ndarray:
        """(channels,) values that say the least."""
        if self._raw or self._network.normaliser is None:
            return np.zeros(len(self.channels), np.float32)
        return session_rows(self._network.normaliser.session_mean, self._sessions)[0, 0].cpu().numpy()

    @torch.inference_mode()
    def push(self, chunk: np.ndarray, last: bool = False) -> Output:
        """Takes finite (frames, channels), and gives the output that is ready. `last` ends the trial."""
        frames = self._raw.push(chunk, last) if self._raw else chunk
        self._cache.last, self._signal_frames = last, self._signal_frames + len(frames)
        signal = torch.tensor(frames[None], dtype=torch.float32, device=self._lengths.device)
        batch = Batch(signal, self._lengths, self._sessions, targets=self._sessions)  # targets are for training only
        hidden = self._network.encode(batch, cache=self._cache)[0][-1]
        logits = self._network.logits(hidden)
        log_probs = np.zeros((0, 1), np.float32) if logits is None else logits[0].log_softmax(1).cpu().numpy()
        return Output(log_probs, self._mel(self._voice, hidden, logits) if self._voice else None, frames)

    def _mel(self, head: RegressionHead, hidden: Tensor, logits: Tensor | None) -> np.ndarray:
        decoded = head.inputs(hidden, logits)
        if head.decoder:
            decoded = head.decoder(decoded, self._lengths, self._cache)[-1]
        mel = head.frames(decoded, self._decoded_frames)[0, : head.length(self._signal_frames) - self._mel_frames]
        self._decoded_frames, self._mel_frames = self._decoded_frames + decoded.shape[1], self._mel_frames + len(mel)
        return mel.cpu().numpy()
