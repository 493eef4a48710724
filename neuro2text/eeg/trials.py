"""A corpus as the analyses see it: by person and condition, in time order, and without offsets."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.config import IDLE
from neuro2text.errors import InputError
from neuro2text.text.normalise import normalise

HIGHEST_RATE = 256.0  # scalp EEG holds little above 128 Hz
LOWEST_RATE = 20.0
FIXATION = "fixation"  # a phase with neither speech nor rest


class Unsuited(InputError):
    """The corpus lacks what an analysis needs. A recipe skips the analysis, and gives this reason."""

    def __init__(self, corpus: Corpus, reason: str) -> None:
        super().__init__(f"{corpus.path}: {reason}")
        self.reason = reason


def numbered(values: Iterable[Hashable]) -> np.ndarray:
    """Equal values get equal numbers, counted in the order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


def groups(corpus: Corpus, *fields: str) -> np.ndarray:
    return numbered(zip(*map(corpus.column, fields), strict=True))


def each_person(corpus: Corpus) -> list[np.ndarray]:
    """The indices of each person's trials."""
    persons = groups(corpus, "subject")
    return [np.flatnonzero(persons == person) for person in np.unique(persons)]


def runs(corpus: Corpus) -> np.ndarray:
    return groups(corpus, "subject", "session", "block")


def times(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Each trial's start and end in its run. NaN where starts nearly coincide: those trials had a file each."""
    starts, run = np.array(corpus.column("start"), dtype=float), runs(corpus)
    lengths = corpus.frames / corpus.column("rate")
    for number in np.unique(run):
        if np.ptp(starts[run == number]) < 2 * np.median(lengths[run == number]):
            starts[run == number] = np.nan
    return starts, starts + lengths


def in_time_order(corpus: Corpus) -> Corpus:
    """People, sessions and runs stay in the order in which they first appear."""
    keys = np.nan_to_num(times(corpus)[0]), runs(corpus), groups(corpus, "subject", "session")
    return corpus.take(np.lexsort((*keys, groups(corpus, "subject"))))


def _divided(corpus: Corpus, names: Sequence[str]) -> dict[str, Corpus]:
    return {name: corpus.take(np.flatnonzero(np.array(names) == name)) for name in dict.fromkeys(names)}


def people(corpus: Corpus) -> dict[str, Corpus]:
    return _divided(corpus, corpus.column("subject"))


def condition_names(corpus: Corpus, idle: Collection[str] = IDLE) -> list[str]:
    """Each trial's condition, in lower case. A trial without one is `speech`, unless its text is a name for idling."""
    texts = [normalise(text or "") for text in corpus.column("text")]
    return [
        condition.lower() or (text if is_idle(text, idle) else "speech")
        for condition, text in zip(corpus.column("condition"), texts, strict=True)
    ]


def is_idle(condition: str, idle: Collection[str]) -> bool:
    return condition.lower() in {name.lower() for name in idle}


def conditions(corpus: Corpus, wanted: Sequence[str] = (), idle: Collection[str] = IDLE) -> dict[str, Corpus]:
    found, wanted = _divided(corpus, condition_names(corpus, idle)), [name.lower() for name in wanted]
    if unknown := [name for name in wanted if name not in found]:
        raise InputError(f"{corpus.path}: there is no condition {unknown[0]!r}; choose from {', '.join(found)}")
    return {name: found[name] for name in wanted or found}


def speech_conditions(corpus: Corpus, wanted: Sequence[str], idle: Collection[str]) -> list[str]:
    """The conditions to compare with idling."""
    names = list(conditions(corpus, idle=idle))
    spoken = list(conditions(corpus, wanted, idle)) if wanted else [name for name in names if name != FIXATION]
    spoken = [name for name in spoken if not is_idle(name, idle)]
    if not spoken or not any(is_idle(name, idle) for name in names):
        needs = f"this needs trials of speech and of idling ({', '.join(idle)})"
        raise Unsuited(corpus, f"{needs}, and the conditions are {', '.join(names)}")
    return spoken


def common_rate(corpus: Corpus) -> float:
    if (rate := min(corpus.column("rate"))) < LOWEST_RATE:
        raise Unsuited(corpus, f"its rate is {rate:g} Hz, and this needs signals of at least {LOWEST_RATE:g} Hz")
    return min(rate, HIGHEST_RATE)


def detrended(signals: np.ndarray) -> np.ndarray:
    """(..., samples, channels) without each channel's offset and slope. SciPy's `detrend` is many times slower."""
    ramp = np.linspace(-1, 1, signals.shape[-2], dtype=signals.dtype)
    centred = signals - signals[..., :1, :]  # first, so that a large offset costs no precision
    centred -= centred.mean(-2, keepdims=True)
    return centred - ramp[:, None] * (ramp @ centred)[..., None, :] / (ramp @ ramp)


def load_signals(corpus: Corpus, rate: float, channels: Sequence[int] | slice = slice(None)) -> list[np.ndarray]:
    """Each trial as (samples, channels) at `rate`, detrended on its own, so that nothing passes between trials."""
    signals = []
    for trial in corpus:
        ratio = Fraction(rate / trial.rate).limit_denominator(1000)
        signals.append(resample_poly(detrended(trial.features[:, channels]), ratio.numerator, ratio.denominator))
    return signals


def channel_places(corpus: Corpus, wanted: Sequence[str]) -> list[int]:
    """The columns of those `wanted` channels that the cap has, in any letter case."""
    places = {name.lower(): place for place, name in enumerate(corpus.info.channels)}
    return list(dict.fromkeys(places[name.lower()] for name in wanted if name.lower() in places))
