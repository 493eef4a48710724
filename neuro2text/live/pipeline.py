"""From chunks of signal to partial text, settled sentences and sound."""

import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from neuro2text.corpus.trial import Trial
from neuro2text.decoding.decoder import Decoder
from neuro2text.decoding.result import Result
from neuro2text.decoding.stream import Stream
from neuro2text.errors import InputError
from neuro2text.features.normalise import RunningZScore
from neuro2text.live.events import Event, Notice, Sentence, Sound, Step
from neuro2text.live.faults import Repair
from neuro2text.live.greedy import GreedyStream
from neuro2text.models.model import Model
from neuro2text.models.stream import ModelStream, Output
from neuro2text.text.tokens import BLANK, SIL
from neuro2text.voice.vocoders import BLOCK_FRAMES, Vocoder

if TYPE_CHECKING:
    from neuro2text.adaptation.recalibrator import Recalibrator
    from neuro2text.eeg.detector import SpeechDetector

LONGEST_SECONDS = 120.0  # of a sentence
IDLE_SECONDS, LEAD_IN_SECONDS = 20.0, 1.0  # after so long without speech, a sentence starts over from its last moment
RATE_TOLERANCE = 1e-3
PAUSE_FRAMES = 2  # blank ones, after which a word has probably ended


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
        recalibrate: bool = False,
    ) -> None:
        """A sentence ends at `end_sentence`, after `silence` seconds without a phoneme, or when `detector` says so.

        `zscore` is the memory, in seconds, of running statistics that scale the signal before the model's own do.
        The vocoder makes sound in blocks of `block_frames`: longer ones cost less, and come later.
        """
        self.model, self.decoder, self.emit, self.vocoder = model, decoder, emit, vocoder
        self._silence, self._detector, self._recalibrates = silence, detector, recalibrate
        stream = ModelStream(model, mel=vocoder is not None)
        self.rate, self.channels, self.stride = stream.rate, stream.channels, stream.stride
        self.lookahead_seconds = stream.lookahead_seconds
        self.sound_lookahead_seconds = stream.mel_lookahead_seconds + vocoder.lookahead_seconds if vocoder else None
        self._block_frames = block_frames
        self._zscore_seconds = zscore
        self._check_options()
        self._is_speech = np.array([token not in (BLANK, SIL) for token in model.tokens])
        self._earlier: deque[str] = deque(maxlen=decoder.settings.rescoring.context if decoder else 0)
        self._may_anticipate = False
        self._frames = 0  # that have been stepped through
        self._waiting = np.zeros((0, len(self.channels)), np.float32)
        self._warm_up(stream)
        self.start_session(session or "")

    def check(self, trial: Trial) -> None:
        """Refuses a trial that was not recorded as the model's were."""
        if abs(trial.rate / self.rate - 1) > RATE_TOLERANCE:
            raise InputError(f"its rate is {trial.rate:g} Hz; the model's is {self.rate:g}")
        self._checked(trial.features[:1] if trial.features.ndim else trial.features)

    def push(self, chunk: np.ndarray) -> None:
        """Takes (frames, channels), of any length."""
        self._waiting = np.concatenate([self._waiting, self._checked(chunk)])
        while len(self._waiting) >= (frames := self._model.until_step(self._length)):
            signal = self._take(frames)
            self._speak(self._step(signal))
            if cause := self._ending(signal):
                self._settle(cause)
            elif self._quiet is None and self._length >= IDLE_SECONDS * self.rate:
                self._start_over()

    def end_sentence(self, cause: str = "marker", id: str | None = None) -> None:
        """Settles the text of everything pushed since the last sentence."""
        self._settle(cause, id, len(self._waiting))

    def spare_moment(self) -> None:
        """Call it when no signal is waiting: between words, it gives the rescorer a head start."""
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
        self.session = session or (self.model.sessions[0] if len(self.model.sessions) == 1 else "")
        self._recalibrator: Recalibrator | None = None
        self._is_announced = self._recalibrates or self.model.knows(self.session)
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
        if detector and (
            tuple(detector.channels) != self.channels or abs(detector.rate / self.rate - 1) > RATE_TOLERANCE
        ):
            raise InputError("the detector was trained on other channels, or at another rate, than the model")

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
        if not self._is_announced:
            self._is_announced, name = True, self.session or "(unnamed)"
            self.emit(Notice(f"New to this model, and decoded without recalibration: session {name}"))
        return self._repair(signal.copy()) if frames else signal

    def _begin(self) -> None:
        self._model = ModelStream(self.model, self.session, mel=self.vocoder is not None)
        self._text: Stream | GreedyStream = GreedyStream(self.model)  # first, so that the old search is free for reuse
        if self.decoder:
            self._text = self.decoder.stream(self.model.tokens, "\n".join(self._earlier))
        self._signal: list[np.ndarray] = []
        self._length = 0  # frames of signal
        self._quiet: int | None = None  # output frames since the last phoneme; None before the first
        self._may_anticipate = False

    def _read(self, signal: np.ndarray, last: bool) -> tuple[Output, list[str]]:
        self._signal.append(signal)
        self._length += len(signal)
        output = self._model.push(signal, last)
        best = output.log_probs.argmax(1).tolist()
        for token in best:
            self._quiet = 0 if self._is_speech[token] else None if self._quiet is None else self._quiet + 1
        if best and self._quiet:
            self._may_anticipate = self._quiet >= PAUSE_FRAMES or self.model.tokens[best[-1]] == SIL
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
        if self._silence and self._quiet and self._quiet * self.model.frame_seconds >= self._silence:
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
        if result and self.decoder:
            self._earlier.extend(filter(None, [result.first_pass_text]))
            if self._recalibrates:
                self._recalibrate(result, self.decoder)
        self._begin()

    def _recalibrate(self, result: Result, decoder: Decoder) -> None:
        from neuro2text.adaptation.recalibrator import Recalibrator

        self._recalibrator = self._recalibrator or Recalibrator(self.model, self.session)
        self.model = self._recalibrator.model
        trial = Trial("live", np.concatenate(self._signal), self.rate, session=self.session)
        self._recalibrator.learn_from_result(trial, result, decoder)
