"""Where trials lie in recordings: by a table's rows, or by a recording's own events."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from neuro2text.corpus.recordings.recording import Event, Recording
from neuro2text.corpus.trial import Split
from neuro2text.errors import InputError

LONGEST_TRIAL = 600.0  # seconds
SHORTEST_EVENT, LONGEST_WAIT = 0.3, 10.0  # seconds: of a trial made from an event, and until the next event

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cut:
    """A trial before its signal is read."""

    path: Path
    start: float = 0.0
    end: float | None = None  # None: the recording's end
    text: str | None = None
    id: str = ""
    rate: float | None = None
    subject: str = ""
    session: str = ""
    block: str = ""
    condition: str = ""
    split: Split | None = None
    audio: Path | None = None


@dataclass(frozen=True)
class CutOptions:
    rate: float | None = None  # for files that state none
    channels: Sequence[str] = ()  # keep only these
    events: Mapping[str, str] = field(default_factory=dict)  # keep only these events, with these texts
    window: tuple[float, float] | None = None  # seconds from each event
    default_rate: float | None = None  # unlike `rate`, a file may contradict it


def event_spans(recording: Recording, options: CutOptions) -> list[tuple[float, float, str]]:
    """Each trial's start, end and text. It lasts as long as its event, or else until the next one."""
    events = sorted(_chosen(recording, options.events))
    spans = []
    for event, following in zip(events, [*(later.onset for later in events[1:]), recording.seconds], strict=False):
        waited = min(following - event.onset, LONGEST_WAIT)
        before, after = options.window or (0.0, event.duration if event.duration >= SHORTEST_EVENT else waited)
        start, end = event.onset + before, event.onset + after
        if start >= 0 and end <= recording.seconds + 1 / recording.rate and (options.window or after >= SHORTEST_EVENT):
            spans.append((start, end, event.text))
    if lost := len(events) - len(spans):
        logger.warning("%s: %d of %d events leave no room for a trial", recording.path, lost, len(events))
    return spans


def _chosen(recording: Recording, texts: Mapping[str, str]) -> list[Event]:
    if not texts:
        return list(recording.events)
    known = {_code(name): text for name, text in texts.items()}
    found = [event._replace(text=known[code]) for event in recording.events if (code := _code(event.text)) in known]
    if not found:
        names = ", ".join(sorted({event.text for event in recording.events})[:12]) or "none"
        raise InputError(f"{recording.path}: it has no event {next(iter(texts))!r}; its events are {names}")
    return found


def _code(name: str) -> str:
    """BrainVision's `Stimulus/S  1` answers to `S1`."""
    return "".join(name.lower().removeprefix("stimulus/").split())
