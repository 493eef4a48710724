"""Lab Streaming Layer as a source. Only inlets are opened: nothing is ever published."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress

import numpy as np
import pylsl
from pylsl.util import LostError
from pylsl.util import TimeoutError as LslTimeoutError

from neuro2text.errors import InputError, naming
from neuro2text.live.events import Notice
from neuro2text.live.faults import Gaps
from neuro2text.live.sources import End, Idle, Item, Samples
from neuro2text.models.model import check_rate

POLL_SECONDS = 0.02
PULL_SECONDS = 5.0  # of signal at most, when it has queued up
CONNECT_SECONDS = 3.0
ANSWER_SECONDS = 1.5  # for a second stream of the same name to show itself
STALL_SECONDS, GIVE_UP_SECONDS = 1.0, 4.0  # without samples: it is reported, and then the sentence is settled
MARKER_SECONDS = 0.25  # that a marker waits for the samples that were recorded before it
RATE_TOLERANCE = 0.01


class Inlet:
    """The stream of one name, which is found again if its program restarts on the same computer."""

    def __init__(self, name: str, wait: float, check: Callable[[pylsl.StreamInfo], None]) -> None:
        """`check` raises `InputError` for a stream that does not fit."""
        self.name, self._check, self._resolver = name, check, pylsl.ContinuousResolver()
        self._inlet: pylsl.StreamInlet | None = None
        self._uid, self._heard, self._most = "", 0.0, 0
        deadline = time.monotonic() + wait
        while not self._named():
            if time.monotonic() > deadline:
                others = ", ".join(sorted({repr(info.name()) for info in self._resolver.results()})) or "none"
                raise InputError(f"LSL stream {name!r}: not found in {wait:g} s; the streams on this network: {others}")
            time.sleep(POLL_SECONDS)
        time.sleep(ANSWER_SECONDS)
        if len(found := self._named()) > 1:  # one of them could be another person's
            raise InputError(f"LSL stream {name!r}: {len(found)} streams have this name; rename all but one")
        if not (found and self._open(found[0])):
            raise InputError(f"LSL stream {name!r}: it was found, but does not answer")
        self._host, self._unfit = found[0].hostname(), set[str]()

    def pull(self, timeout: float) -> Generator[Notice, None, tuple[np.ndarray, np.ndarray]]:
        """Returns (samples, channels) and their time stamps on this computer's clock, and yields any news."""
        try:
            if self._inlet:
                values, stamps = self._inlet.pull_chunk(timeout, self._most, min_samples=1, as_numpy=True)
                if len(stamps):
                    self._heard = time.monotonic()
                    return values, stamps
            else:
                time.sleep(timeout)
        except LslTimeoutError:
            pass
        except LostError:
            self._inlet = None
            yield Notice(f"The stream {self.name!r} is lost; waiting for it", lasting=True)
        if not self._inlet or time.monotonic() - self._heard > STALL_SECONDS:
            yield from self._reconnect()
        return np.zeros((0, 0)), np.zeros(0)

    def _reconnect(self) -> Iterator[Notice]:
        """A connection can die without a word, so an open one is also replaced once its stream has a successor."""
        found = {info.uid(): info for info in self._named() if info.hostname() == self._host}
        if self._inlet and self._uid in found:
            return
        for uid in sorted(found.keys() - self._unfit, key=lambda uid: -found[uid].created_at()):
            try:
                if self._open(found[uid]):
                    yield Notice(f"The stream {self.name!r} is connected again")
                    return
            except InputError as error:
                self._unfit.add(uid)
                yield Notice(f"{error}; waiting for one that fits", lasting=True)

    def _named(self) -> list[pylsl.StreamInfo]:
        return [info for info in self._resolver.results() if info.name() == self.name]

    def _open(self, info: pylsl.StreamInfo) -> bool:
        # liblsl's own recovery is silent, and waits for ever for a source that comes back under another id.
        inlet = pylsl.StreamInlet(info, recover=False, processing_flags=pylsl.proc_clocksync)
        with suppress(LostError, LslTimeoutError):
            described = inlet.info(CONNECT_SECONDS)
            inlet.open_stream(CONNECT_SECONDS)
            inlet.time_correction(CONNECT_SECONDS)
            self._check(described)
            self._inlet, self._uid, self._heard = inlet, info.uid(), time.monotonic()
            self._most = max(round(PULL_SECONDS * info.nominal_srate()), 64)
            return True
        return False


class LslSource:
    def __init__(
        self,
        name: str,
        channels: Sequence[str],
        rate: float,
        markers: str | None = None,
        end_marker: str | None = None,
        wait: float = 10.0,
    ) -> None:
        """Each sample of the stream `markers` ends a sentence; with `end_marker`, only those of that value do."""
        self._channels, self._rate, self._end_marker = channels, rate, end_marker
        self._mark = ""  # the latest
        self._markers = Inlet(markers, wait, self._check_markers) if markers else None
        self._signal = Inlet(name, wait, self._check_signal)

    def __iter__(self) -> Iterator[Item]:
        gaps, last_heard, stalled, settled = Gaps(self._rate), time.perf_counter(), False, False
        ends: deque[tuple[float, float]] = deque()  # each marker's time stamp, and when it came
        latest = -np.inf  # of the samples' time stamps
        while True:
            values, stamps = yield from self._signal.pull(0)
            if not len(stamps):
                yield Idle(stalled)
                values, stamps = yield from self._signal.pull(POLL_SECONDS)
            now = time.perf_counter()
            if self._markers:
                marks, times = yield from self._markers.pull(0)
                ends.extend((stamp, now) for mark, stamp in zip(marks, times, strict=True) if self._is_end(mark[0]))
            if len(stamps):
                if stalled:
                    yield Notice(f"The signal is back after {now - last_heard:.1f} s")
                if dropped := gaps.dropped(stamps):
                    yield Notice(f"Samples were dropped: {dropped:,} ({dropped / self._rate:.2f} s)")
                values, latest = values[:, self._columns], stamps[-1]
                last_heard, stalled, settled = now, False, False
            elif now - last_heard > STALL_SECONDS and not stalled:
                stalled = True
                yield Notice("The signal has stalled", lasting=True)
            elif now - last_heard > GIVE_UP_SECONDS and not settled:
                settled = True
                yield End("stall", now)
            while ends and (latest > ends[0][0] - 0.5 / self._rate or now - ends[0][1] > MARKER_SECONDS):
                stamp, came = ends.popleft()
                if before := int((stamps <= stamp + 0.01 / self._rate).sum()):
                    yield Samples(values[:before], now)
                    values, stamps = values[before:], stamps[before:]
                yield End("marker", came)
            if len(stamps):
                yield Samples(values, now)

    def _is_end(self, mark: bytes | np.floating) -> bool:
        """A trigger channel holds its value for many samples, of which the first counts."""
        text = mark.decode(errors="replace") if isinstance(mark, bytes) else np.format_float_positional(mark, trim="-")
        is_held, self._mark = self._is_trigger and text == self._mark, text
        return self._end_marker in (None, text) and not is_held

    def _check_markers(self, info: pylsl.StreamInfo) -> None:
        self._is_trigger = info.nominal_srate() > 0
        if self._is_trigger and self._end_marker is None:
            raise InputError(f"LSL stream {info.name()!r}: it has a regular rate; name the value that ends a sentence")

    def _check_signal(self, info: pylsl.StreamInfo) -> None:
        name, count, rate = f"LSL stream {info.name()!r}", info.channel_count(), info.nominal_srate()
        if info.channel_format() == pylsl.cf_string:
            raise InputError(f"{name}: it carries text, not a signal")
        with naming(name):
            check_rate(rate, self._rate, RATE_TOLERANCE)
        labels = (info.get_channel_labels() or [])[:count]
        if set(self._channels) <= set(labels):
            self._columns = [labels.index(channel) for channel in self._channels]
        elif count == len(self._channels):
            self._columns = list(range(count))
        else:
            raise InputError(f"{name}: it has {count} channels, and not the model's {len(self._channels)} by name")
