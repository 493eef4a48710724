"""From chunks of signal to partial text, settled sentences and sound."""

import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.stream import Stream
from neuro2text.errors import InputError, naming
from neuro2text.features.normalise import RunningZScore
from neuro2text.live.events import Event, Notice, Sentence, Sound, Step
from neuro2text.live.faults import Repair
from neuro2text.live.greedy import GreedyStream
from neuro2text.live.learning import Learning
from neuro2text.live.speech import Speech
from neuro2text.models.model import Model, check_rate
from neuro2text.models.stream import ModelStream, Output
from neuro2text.voice.vocoders import BLOCK_FRAMES, Vocoder

if TYPE_CHECKING:
    from neuro2text.eeg.detector import SpeechDetector

LONGEST_SECONDS = 120.0  # of a sentence
IDLE_SECONDS, LEAD_IN_SECONDS = 20.0, 1.0  # after so long without speech, a sentence starts over from its last moment


class Pipeline:
    """Works one encoder step at a time, so that its output is the same, bit for bit, for every chunking.

    Each sentence starts from a fresh state, as each training trial did. `emit` gets every event as soon as it is known.
    """

    def __init__(
        self,
        model: Model,
        decoder: Decoder | None,
        emit: Callable[[Event], None],
        *,
        session: str | None = None,
        zscore: float | None = None,
        silence: float | None = None,
        detector: "SpeechDetector | None" = None,
        vocoder: Vocoder | None = None,
        block_frames: int = BLOCK_FRAMES,
        calibrate: bool = True,
        recalibrate: bool = False,
    ) -> None:
        """A sentence ends at `end_sentence`, after `silence` seconds without a phoneme, or when `detector` says so.

        `zscore` is the memory, in seconds, of running statistics that scale the signal before the model's own do.
        The vocoder makes sound in blocks of `block_frames`: longer ones cost less, and come later.
        `calibrate` scales a raw model's new session by the sentences so far; `recalibrate` always does.
        """
        self.decoder, self.emit, self.vocoder = decoder, emit, vocoder
        self._learning = Learning(model, decoder, calibrate, recalibrate)
        self._silence, self._detector, self._recalibrates = silence, detector, recalibrate
        stream = ModelStream(model, mel=vocoder is not None)
        self.rate, self.channels, self.stride = stream.rate, stream.channels, stream.stride
        self.lookahead_seconds = stream.lookahead_seconds
        self.sound_lookahead_seconds = stream.mel_lookahead_seconds + vocoder.lookahead_seconds if vocoder else None
        self._block_frames = block_frames
        self._zscore_seconds = zscore
        self._check_options()
        self._earlier: deque[str] = deque(maxlen=decoder.settings.rescoring.context if decoder else 0)
        self._may_anticipate = False
        self._frames = 0  # that have been stepped through
        self._waiting = np.zeros((0, len(self.channels)), np.float32)
        self._warm_up(stream)
        self.start_session(session or "")

    @property
    def model(self) -> Model:
        """With all that has been learned so far."""
        return self._learning.model

    def push(self, chunk: np.ndarray) -> None:
        """Takes (frames, channels), of any length."""
        self._waiting = np.concatenate([self._waiting, self._checked(chunk)])
        while len(self._waiting) >= (frames := self._model.until_step(self._length)):
            signal = self._take(frames)
            self._speak(self._step(signal))
            if cause := self._ending(signal):
                self._settle(cause)
            elif not self._speech and self._length >= IDLE_SECONDS * self.rate:
                self._start_over()

    def end_sentence(self, cause: str = "marker", id: str | None = None) -> None:
        """Settles the text of everything pushed since the last sentence."""
        self._settle(cause, id, len(self._waiting))

    def spare_moment(self) -> None:
        """Call it when no signal is waiting: during speech, it gives the rescorer a head start."""
        if self._may_anticipate and isinstance(self._text, Stream):
            self._text.anticipate()
        self._may_anticipate = False

    def discard(self) -> None:
        """Forgets the sentence under way."""
        self._frames += len(self._waiting)
        self._waiting = self._waiting[:0]
        self._detecting = self._detector.stream() if self._detector else None
        self._voice = self.vocoder.stream(self._block_frames) if self.vocoder else None
        self._begin()

    def skip(self, frames: int) -> None:
        """Lets time pass over signal that is not to be decoded."""
        self._frames += frames

    def start_session(self, session: str) -> None:
        """Discards any sentence under way, and goes on with this session's statistics and input layer."""
        is_only = not session and len(self.model.sessions) == 1 and not self.model.spec.raw
        self.session = self.model.sessions[0] if is_only else session
        self._news = self._learning.start_session(self.session)
        self.discard()
        self._repair = Repair(self._model.resting_signal(), self.rate, self.emit)
        self._zscore = RunningZScore(round(self._zscore_seconds * self.rate)) if self._zscore_seconds else None

    def _checked(self, chunk: np.ndarray) -> np.ndarray:
        chunk, channels = np.asarray(chunk), len(self.channels)
        if chunk.ndim != 2 or chunk.shape[1] != channels or chunk.dtype.kind not in "fiub":
            raise InputError(f"the signal is {chunk.dtype} of shape {chunk.shape}, not numbers of (frames, {channels})")
        with np.errstate(over="ignore"):
            return chunk.astype(np.float32)

    def _check_options(self) -> None:
        model, detector = self.model, self._detector
        searched = model.network.head is not None and model.units == "phonemes"
        if searched != (self.decoder is not None):
            raise InputError(
                "this model gives phonemes; give --lm" if searched else "only phonemes are searched; drop --lm"
            )
        if model.network.head is None and not self.vocoder:
            raise InputError("this model gives no text; listen to it with --speak")
        if not searched and model.spec.model.head.kind == "attention":
            raise InputError("this model cannot run live: its attention decoder reads the whole trial before it writes")
        if self._recalibrates and not searched:
            raise InputError("recalibration needs a phoneme model")
        if self._silence is not None and not 0 < self._silence <= LONGEST_SECONDS:
            raise InputError(f"the silence must be above 0 and at most {LONGEST_SECONDS:g} seconds")
        if self._zscore_seconds is not None and (model.spec.raw or not 1 <= self._zscore_seconds < np.inf):
            raise InputError("a running z-score is for features, not raw signals, and needs a memory of 1 s or more")
        if detector:
            if tuple(detector.channels) != self.channels:
                raise InputError("the detector was trained on other channels than the model")
            with naming("the detector"):
                check_rate(detector.rate, self.rate)

    def _warm_up(self, stream: ModelStream) -> None:
        """Loads the compiled code, so that the first real step is not the slow one."""
        rest = np.tile(stream.resting_signal(), (self.stride, 1))
        for _ in range(4 + round(stream.mel_lookahead_seconds / self.model.frame_seconds)):
            stream.push(rest)
        output = stream.push(np.tile(rest, (4, 1)), last=True)
        if self.decoder:
            text = self.decoder.stream(self.model.tokens)
            text.push(output.log_probs)
            text.anticipate()
            _ = text.stable, text.finish()
        if self.vocoder and output.mel is not None:
            self.vocoder(output.mel)

    def _take(self, frames: int) -> np.ndarray:
        signal, self._waiting = self._waiting[:frames], self._waiting[frames:]
        self._frames += frames
        if news := self._news:
            self._news = None
            self.emit(news)
        return self._repair(signal.copy()) if frames else signal

    def _begin(self) -> None:
        self._model = ModelStream(self.model, self.session, mel=self.vocoder is not None)
        self._text: Stream | GreedyStream = GreedyStream(self.model)  # first, so that the old search is free for reuse
        if self.decoder:
            self._text = self.decoder.stream(self.model.tokens, "\n".join(self._earlier))
        self._signal: list[np.ndarray] = []
        self._length = 0  # frames of signal
        self._speech = Speech(self.model)
        self._may_anticipate = False
        self._learning.begin()

    def _read(self, signal: np.ndarray, last: bool) -> tuple[Output, list[str]]:
        self._signal.append(signal)
        self._length += len(signal)
        output = self._model.push(signal, last)
        self._speech.push(output.log_probs)
        if news := self._learning.observe(output.features, self._speech, last):
            self.emit(news)
        self._may_anticipate = bool(self._speech)
        return output, self._text.push(output.log_probs).split()

    def _step(self, signal: np.ndarray, last: bool = False) -> np.ndarray | None:
        began = time.perf_counter()
        signal = self._zscore(signal) if self._zscore else signal
        output, words = self._read(signal, last)
        stable, now = len(self._text.stable.split()), self._frames / self.rate
        self.emit(Step(now, words, stable, signal, output.log_probs, output.mel, time.perf_counter() - began))
        return output.mel

    def _speak(self, mel: np.ndarray | None, last: bool = False) -> None:
        if self.vocoder and self._voice and mel is not None:
            samples = self._voice.push(mel)
            if last:
                samples = np.concatenate([samples, self._voice.finish()])
                self._voice = self.vocoder.stream(self._block_frames)
            if len(samples):
                self.emit(Sound(samples, self.vocoder.definition.sample_rate))

    def _ending(self, signal: np.ndarray) -> str | None:
        if self._detecting and self._detecting.push(signal):
            return "detector"
        if self._silence and self._speech.quiet >= self._silence:
            return "silence"
        if self._length >= LONGEST_SECONDS * self.rate:
            self.emit(Notice(f"A sentence was ended at the limit of {LONGEST_SECONDS:g} s"))
            return "length"
        return None

    def _start_over(self) -> None:
        frames = round(LEAD_IN_SECONDS * self.rate)
        lead_in = np.concatenate(self._signal)[-frames - self._model.until_step(frames) :]
        self._begin()
        self._read(lead_in, last=False)

    def _settle(self, cause: str, id: str | None = None, waiting: int = 0) -> None:
        if not self._length + waiting:
            return
        mel = self._step(self._take(waiting), last=True)
        result = self._text.finish() if isinstance(self._text, Stream) else None
        text = self._text.text if isinstance(self._text, GreedyStream) else self._text.stable
        self.emit(Sentence(text, (self._frames - self._length) / self.rate, self._frames / self.rate, cause, id))
        self._speak(mel, last=True)
        if result and result.first_pass_text:
            self._earlier.append(result.first_pass_text)
        self._learning.learn(self._speech, result)
        self._begin()
