"""A trained detector that marks speech intervals in a continuous recording, whole or chunk by chunk."""

import json
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import PositiveFloat
from safetensors.numpy import load_file, save_file

from neuro2text.corpus.recordings import Recording
from neuro2text.corpus.store import Corpus, signal_fault
from neuro2text.eeg.config import DetectorConfig
from neuro2text.eeg.speech_models import SpeechModel, Windowing, train_models
from neuro2text.eeg.trials import in_time_order, speech_conditions
from neuro2text.eeg.windows import Whitener, window_starts
from neuro2text.errors import InputError, naming, reading
from neuro2text.io.config import Config, parse_config
from neuro2text.io.output import check_folder, output_folder, write_json
from neuro2text.io.progress import progress

FORMAT, VERSION = "speech detector", 1
SPEC_FILE, WEIGHTS_FILE, GAINS = "detector.json", "weights.safetensors", "whitener.gains"
VOTE_SECONDS = 0.35  # over which the windows' verdicts are averaged
BATCH = 256  # windows
READ_SECONDS = 60


class Interval(NamedTuple):
    start: float  # seconds from the first sample
    end: float


class DetectorSpec(Config):
    rate: PositiveFloat
    channels: tuple[str, ...]
    config: DetectorConfig
    score: dict[str, Any]  # on held-out windows


@dataclass(frozen=True)
class SpeechDetector:
    spec: DetectorSpec
    model: SpeechModel

    @property
    def rate(self) -> float:
        return self.spec.rate

    @property
    def channels(self) -> tuple[str, ...]:
        return self.spec.channels

    def save(self, path: str | Path) -> None:
        arrays = self.model.arrays | {GAINS: self.model.whitener.gains}
        with output_folder(Path(path), FORMAT, VERSION) as draft:
            write_json(draft / SPEC_FILE, self.spec.model_dump(mode="json"))
            save_file({name: array.copy() for name, array in arrays.items()}, draft / WEIGHTS_FILE)

    @classmethod
    def load(cls, path: str | Path) -> "SpeechDetector":
        check_folder(path := Path(path), FORMAT, VERSION)
        with reading(path, f"a {FORMAT}"):
            spec = parse_config(DetectorSpec, json.loads((path / SPEC_FILE).read_bytes()), path / SPEC_FILE)
            arrays = load_file(path / WEIGHTS_FILE)
            detector = cls(spec, SpeechModel(spec.config.method, Whitener(arrays.pop(GAINS)), arrays))
            stream = detector.stream()  # one window now finds arrays that do not fit, and spares a live stream the wait
            stream.push(np.zeros((stream.grid.size, len(spec.channels))))
        return detector

    def stream(self) -> "DetectorStream":
        return DetectorStream(self)

    def intervals(self, signal: np.ndarray) -> list[Interval]:
        """Of raw (samples, channels)."""
        stream = self.stream()
        return stream.push(signal) + stream.finish()

    def mark(self, recording: Recording) -> Iterator[Interval]:
        """Reads a minute at a time."""
        recording, stream = recording.matching(self.channels, "the detector"), self.stream()
        if abs(recording.rate / self.rate - 1) > 0.01:
            raise InputError(f"{recording.path}: its rate is {recording.rate:g} Hz, and the detector's {self.rate:g}")
        if recording.samples < stream.grid.size:
            raise InputError(f"{recording.path}: it is shorter than one {self.spec.config.window:g} s window")
        step = round(READ_SECONDS * self.rate)
        for first in progress(range(0, recording.samples, step), "marking speech", unit="min"):
            signal = recording.signal(first / recording.rate, min(first + step, recording.samples) / recording.rate)
            with naming(f"{recording.path}, from {first / recording.rate:.0f} s"):
                yield from stream.push(signal)
        yield from stream.finish()


class DetectorStream:
    """Gives the same intervals however the signal is cut into chunks."""

    def __init__(self, detector: SpeechDetector) -> None:
        self.model, self.config = detector.model, detector.spec.config
        self.grid = Windowing.of(self.config, detector.rate)
        self._held = np.empty((0, len(detector.channels)), np.float32)
        self._first = 0  # the sample at which `_held` begins; every window that starts before it has been judged
        # The latest windows' centres in seconds, and their verdicts from -1 to 1.
        self._votes: deque[tuple[float, float]] = deque(maxlen=round(VOTE_SECONDS / self.config.hop) or 1)
        self._open: Interval | None = None

    @property
    def speaking(self) -> bool:
        return self._open is not None and self._open.end - self._open.start >= self.config.shortest

    def push(self, chunk: np.ndarray) -> list[Interval]:
        """Takes raw (samples, channels), and returns the intervals that have now ended."""
        if len(chunk) and (fault := signal_fault(chunk, self._held.shape[1])):
            raise InputError(f"the detector cannot take this signal: {fault}")
        size, ended = self.grid.size, []
        held = np.concatenate([self._held, chunk], dtype=np.float32)
        starts = window_starts(self._first, self._first + len(held) - size, self.grid.hop)
        for batch in (starts[first : first + BATCH] for first in range(0, len(starts), BATCH)):
            windows = held[batch[:, None] - self._first + np.arange(size)]  # (windows, size, channels)
            votes = np.tanh(self.model.outputs(self.model.whitener(windows))[0] / 2)
            for start, vote in zip(batch.tolist(), votes.tolist(), strict=True):
                ended += self._advance((start + size / 2) / self.grid.rate, vote)
        done = max(len(held) - size + 1, 0)
        self._held, self._first = held[done:].copy(), self._first + done
        return ended

    def _advance(self, centre: float, vote: float) -> list[Interval]:
        self._votes.append((centre, vote))
        now, mean = (sum(column) / len(self._votes) for column in zip(*self._votes, strict=True))
        if mean > 0:
            self._open = Interval(self._open.start if self._open else now, now)
        elif self._open and now - self._open.end > self.config.pause:
            return self.finish()
        return []

    def finish(self) -> list[Interval]:
        """Ends the interval that is open, if one is."""
        ended = [self._open] if self._open and self.speaking else []
        self._open = None
        return ended


def train_detector(corpus: Corpus, config: DetectorConfig) -> SpeechDetector:
    """Scores the method on held-out trials, then trains it on every trial outside the corpus's test split."""
    from neuro2text.eeg.accuracy import Predictions
    from neuro2text.eeg.speech import CLASSES, predict_fold, speech_and_idle, two_sided_folds, window_score
    from neuro2text.eeg.trust import judge

    spoken = speech_conditions(corpus, config.speech, config.idle)
    if not config.speech:  # listening is not speaking
        spoken = [name for name in spoken if name != "heard"] or spoken
    corpus, speech, grid = speech_and_idle(in_time_order(corpus), spoken, config)
    task = Predictions(config.method, " and ".join(spoken), corpus, CLASSES, speech)
    for fold in two_sided_folds(corpus, speech, config.split):
        predict_fold([task], [config.method], fold, grid, config)
    judge([score := window_score(task, config.seed)])
    test = np.array(corpus.column("split")) == "test"
    # `prepare` puts trials without a text in the test split, and that may be all the idle ones.
    known = np.flatnonzero(~test | ~np.isin(speech, speech[~test])).tolist()
    [model] = train_models([config.method], [corpus[trial].features for trial in known], speech[known], grid, config)
    return SpeechDetector(
        DetectorSpec(rate=grid.rate, channels=corpus.info.channels, config=config, score=score), model
    )
