"""The loop that joins a source, the pipeline and the outputs, and that keeps a pause private."""

import signal
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Protocol

from neuro2text.live.events import Event, Notice
from neuro2text.live.pipeline import Pipeline
from neuro2text.live.sources import End, Idle, Item, Samples, Session

BEHIND_SECONDS = 3.0


class Output(Protocol):
    def show(self, event: Event, delay: float) -> None:
        """`delay` is the seconds since the signal or marker that led to the event arrived."""

    def set_paused(self, paused: bool) -> None: ...


class Audience:
    """Everywhere that words go. From a pause on, nothing recorded before its end reaches any of it."""

    def __init__(self) -> None:
        self.outputs: list[Output] = []
        self.paused = False
        self.arrived = time.perf_counter()
        self._interrupted = False  # from a pause until the signal that queued up during it has been dropped
        self._lock = threading.Lock()

    def show(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, Notice) or not self._interrupted:
                for output in self.outputs:
                    output.show(event, time.perf_counter() - self.arrived)

    def pause(self, paused: bool) -> None:
        """May be called from any thread."""
        with self._lock:
            if paused != self.paused:
                self.paused, self._interrupted = paused, True
                for output in self.outputs:
                    output.set_paused(paused)

    def admits(self, pipeline: Pipeline, caught_up: bool) -> bool:
        """Whether signal may be decoded now. After a pause, however short, the sentence under way is dropped."""
        with self._lock:
            if self._interrupted and caught_up and not self.paused:
                pipeline.discard()
                self._interrupted = False
            return not self._interrupted


def _until_stopped(source: Iterable[Item]) -> Iterator[Item]:
    """Ctrl-C or SIGTERM takes effect between items, so that neither a step nor recalibration is left half done."""
    if threading.current_thread() is not threading.main_thread():
        yield from source
        return
    stop = threading.Event()
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield from takewhile(lambda _: not stop.is_set(), source)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def run(source: Iterable[Item], pipeline: Pipeline, audience: Audience) -> None:
    """Until the source ends, or Ctrl-C. The pipeline must emit to `audience.show`."""
    is_behind = False
    for item in _until_stopped(source):
        admitted = audience.admits(pipeline, caught_up=item == Idle(stalled=False))
        match item:
            case Samples() if admitted:
                backlog = time.perf_counter() - item.arrived + len(item.values) / pipeline.rate
                if backlog > BEHIND_SECONDS and not is_behind:
                    is_behind = True
                    audience.show(Notice(f"Decoding is {backlog:.0f} s behind the signal"))
                audience.arrived = item.arrived
                pipeline.push(item.values)
            case Samples():
                pipeline.skip(len(item.values))
            case End() if admitted:
                audience.arrived = item.arrived
                pipeline.end_sentence(item.cause, item.id)
            case Idle() if admitted:
                is_behind = False
                pipeline.spare_moment()
            case Session():
                pipeline.start_session(item.name)
            case Notice():
                audience.show(item)
    if audience.admits(pipeline, caught_up=False):
        audience.arrived = time.perf_counter()
        pipeline.end_sentence("end")
