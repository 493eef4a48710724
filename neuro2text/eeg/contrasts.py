"""What differs between conditions over the language areas: phase locking, and the envelope."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import kruskal

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.config import BROCA_AND_WERNICKE, ContrastsConfig
from neuro2text.eeg.contrast_report import ALL, DIFFERS, plot_contrasts, sections
from neuro2text.eeg.paired import Test, kruskal_wallis, paired_t, pairing_cells
from neuro2text.eeg.synchrony import envelope, phase_locking, root_mean_square, segments
from neuro2text.eeg.trials import (
    FIXATION,
    Unsuited,
    channel_places,
    common_rate,
    condition_names,
    groups,
    in_time_order,
    is_idle,
    load_signals,
)
from neuro2text.eeg.trust import ALPHA, TOO_FEW
from neuro2text.features.filters import MAINS, hum_frequencies
from neuro2text.io.output import write_json
from neuro2text.io.progress import progress
from neuro2text.scoring.measures import holm

__all__ = ["analyse", "sections"]

MOST_CHANNELS = 16
SHORTEST_SECONDS = 0.25
CURVE_RATE = 16  # points a second in a grand average


@dataclass(frozen=True)
class _Plan:
    conditions: list[str]
    locked: list[int]  # the conditions whose phase locking is compared: idling, then speech
    places: list[int]  # of the channels
    bands: list[tuple[float, float]]
    envelope_band: tuple[float, float]
    rate: float
    envelope_length: int  # samples in a segment
    locking_length: int


def analyse(corpus: Corpus, config: ContrastsConfig, out: Path) -> dict[str, Any]:
    results, values = compare(corpus, config)
    write_json(out / "values.json", values)
    plot_contrasts(out, results, np.array(values["rms"]), values["envelopes"], CURVE_RATE)
    return results


def compare(corpus: Corpus, config: ContrastsConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    """The tests, and the values that they were made on."""
    corpus, condition, plan = _plan(in_time_order(corpus), config)
    cells, unit = pairing_cells(corpus, condition)
    if (count := int(cells.max()) + 1) == 0:
        raise Unsuited(corpus, f"no session has all of its conditions ({', '.join(plan.conditions)})")
    rms, locking, curves = _measure(corpus, condition, cells, plan, config.seed)
    channels = [corpus.info.channels[place] for place in plan.places]
    families = {
        "plv": _locking_tests(locking, plan, channels, config.seed),
        "kruskal_wallis": _kruskal_tests(rms, plan.conditions, channels, config.seed),
        "post_hoc": _post_hoc_tests(rms, plan.conditions, channels, config.seed),
    }
    shares = sum(map(bool, families.values()))  # each family has an equal share of the 0.05
    for name, tests in families.items():
        too_few = name != "kruskal_wallis" and shares * 0.5 ** (count - 1) > ALPHA
        for test in tests:
            test["p_corrected"] = min(float(test["p_corrected"]) * shares, 1.0)
            test["verdict"] = DIFFERS if test["p_corrected"] <= ALPHA else TOO_FEW if too_few else "no difference found"
    results = {"conditions": plan.conditions, "channels": channels, "paired_by": unit, "pairs": count, **families}
    results["scores"] = []  # nothing is decoded, and the tests above are already corrected
    return results, {"rms": rms[0].tolist(), "plv": locking[0].tolist(), "envelopes": curves}


def _plan(corpus: Corpus, config: ContrastsConfig) -> tuple[Corpus, np.ndarray, _Plan]:
    """Also the trials that are long enough, and each one's condition."""
    rate, places = common_rate(corpus), channel_places(corpus, config.channels)
    if not places and config.channels == BROCA_AND_WERNICKE:  # a cap with other names
        places = list(range(len(corpus.info.channels)))
    if not 2 <= len(places) <= MOST_CHANNELS:
        raise Unsuited(corpus, f"set channels to between 2 and {MOST_CHANNELS} of the cap's, such as channels=[F3,T7]")
    if config.envelope_band[0] >= rate / 2:
        raise Unsuited(corpus, f"envelope_band must begin below {rate / 2:g} Hz")
    names, samples = np.array(condition_names(corpus, config.idle)), corpus.frames / corpus.column("rate") * rate
    usual = {name: np.median(samples[names == name]) for name in names.tolist()}
    kept = samples >= np.maximum([usual[name] / 2 for name in names], SHORTEST_SECONDS * rate)
    if not kept.any():
        raise Unsuited(corpus, f"its trials are shorter than {SHORTEST_SECONDS} s")
    corpus, samples, found = corpus.take(np.flatnonzero(kept)), samples[kept], list(dict.fromkeys(names[kept].tolist()))
    condition = np.array([found.index(name) for name in names[kept]])
    idle = [place for place, name in enumerate(found) if is_idle(name, config.idle)]
    spoken = [place for place, name in enumerate(found) if place not in idle and name != FIXATION]
    bands = [band for band in dict.fromkeys(config.bands) if band[1] <= rate / 2]
    locked = [idle[0], *spoken] if idle and spoken and bands else []
    lengths = int(samples.min()), int(min(samples[np.isin(condition, locked)], default=0))
    return corpus, condition, _Plan(found, locked, places, bands, config.envelope_band, rate, *lengths)


def _measure(
    corpus: Corpus, condition: np.ndarray, cells: np.ndarray, plan: _Plan, seed: int
) -> tuple[np.ndarray, np.ndarray, dict[str, dict[str, list[float]]]]:
    """RMS envelopes as (2, cells, conditions, channels), and phase locking as (2, cells, conditions, bands, pairs):
    of the EEG, then of noise. And each person's grand-average envelopes."""
    channels, shape = len(plan.places), (2, cells.max() + 1, len(plan.conditions))
    rms, locking = np.zeros((*shape, channels)), np.zeros((*shape, len(plan.bands), channels * (channels - 1) // 2))
    people, generator = groups(corpus, "subject"), np.random.default_rng(seed)
    curves: dict[str, dict[str, list[float]]] = {}
    for person in progress(np.unique(people[cells >= 0]), "contrasts"):
        own = np.flatnonzero((people == person) & (cells >= 0))
        signals = load_signals(corpus.take(own), plan.rate, plan.places)
        hum = hum_frequencies(signals[:: len(signals) // 20 + 1], plan.rate) if plan.rate > 2 * min(MAINS) else ()
        spread = np.median([signal.std() for signal in signals])
        own_curves = curves[corpus.column("subject")[own[0]]] = {}
        for kind, name in enumerate(plan.conditions):
            chosen = [signals[trial] for trial in np.flatnonzero(condition[own] == kind)]
            own_curves[name] = _grand_average(chosen, plan, hum)
            cell, samples = cells[own][condition[own] == kind], np.array([len(signal) for signal in chosen])
            noise = [spread * generator.standard_normal(signal.shape) for signal in chosen]
            for side, source in enumerate((chosen, noise)):
                pieces = segments(source, plan.envelope_length, plan.rate, hum)
                power = np.square(envelope(pieces, plan.rate, plan.envelope_band), dtype=float).mean(1)
                means = _means(power, cell.repeat(samples // plan.envelope_length))
                rms[side, np.unique(cell), kind] = np.sqrt(means)
                if kind in plan.locked:
                    values = phase_locking(segments(source, plan.locking_length, plan.rate, hum), plan.rate, plan.bands)
                    locking[side, np.unique(cell), kind] = _means(values, cell.repeat(samples // plan.locking_length))
    return rms, locking, curves


def _means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.array([values[cells == cell].mean(0) for cell in np.unique(cells)])


def _grand_average(signals: Sequence[np.ndarray], plan: _Plan, hum: Sequence[float]) -> list[float]:
    """The envelope's RMS over channels, averaged over the trials of at least the median length."""
    length = int(np.median([len(signal) for signal in signals]))
    trials = segments([signal[:length] for signal in signals], length, plan.rate, hum)
    course = root_mean_square(envelope(trials, plan.rate, plan.envelope_band), 2).mean(0)
    return [float(part.mean()) for part in np.array_split(course, round(length / plan.rate * CURVE_RATE))]


def _paired_tests(tests: list[Test], differences: np.ndarray, seed: int) -> list[Test]:
    """`differences` is (2, cells, tests): of the EEG, then of noise."""
    numbers = (*differences.mean(1), *paired_t(differences[0], seed))
    keys = "difference", "noise_difference", "t", "p_corrected"
    return [test | dict(zip(keys, map(float, row), strict=True)) for test, *row in zip(tests, *numbers, strict=True)]


def _locking_tests(locking: np.ndarray, plan: _Plan, channels: list[str], seed: int) -> list[Test]:
    if not plan.locked:
        return []
    locking = np.concatenate([locking.mean(4, keepdims=True), locking], 4)  # the mean over pairs comes first
    means, (idle, *spoken) = locking.mean(1), plan.locked
    tests = [
        {"condition": plan.conditions[kind], "band": f"{low:g}-{high:g} Hz", "pair": list(pair)}
        | {"speech": means[0, kind, band, place], "idle": means[0, idle, band, place]}
        | {"noise": means[1, kind, band, place]}
        for kind in spoken
        for band, (low, high) in enumerate(plan.bands)
        for place, pair in enumerate([(), *combinations(channels, 2)])
    ]
    return _paired_tests(tests, (locking[:, :, spoken] - locking[:, :, [idle]]).reshape(2, locking.shape[1], -1), seed)


def _comparisons(
    rms: np.ndarray, conditions: list[str], channels: list[str]
) -> list[tuple[Test, list[str], np.ndarray]]:
    """What is compared, the names of its groups, and their values as (2, cells, groups)."""
    with_all = np.concatenate([root_mean_square(rms, 3)[..., None], rms], 3)
    across_conditions = [
        ({"across": "conditions", "within": name}, conditions, with_all[..., place])
        for place, name in enumerate([ALL, *channels])
        if len(conditions) > 1
    ]
    return across_conditions + [
        ({"across": "channels", "within": name}, channels, rms[:, :, place]) for place, name in enumerate(conditions)
    ]


def _kruskal_tests(rms: np.ndarray, conditions: list[str], channels: list[str], seed: int) -> list[Test]:
    tests = [
        test
        | dict(zip(("h", "chance", "p"), kruskal_wallis(values[0], seed), strict=True))
        | {"noise": float(kruskal(*values[1].T).statistic) if np.ptp(values[1]) else 0.0}
        for test, _, values in _comparisons(rms, conditions, channels)
    ]
    return [test | {"p_corrected": p} for test, p in zip(tests, holm([test["p"] for test in tests]), strict=True)]


def _post_hoc_tests(rms: np.ndarray, conditions: list[str], channels: list[str], seed: int) -> list[Test]:
    """Differences are in decibels, so that people with large signals do not outweigh the others."""
    tests, differences = [], []
    for test, names, values in _comparisons(rms, conditions, channels):
        decibels = 20 * np.log10(values + 1e-30)
        for first, second in combinations(range(len(names)), 2):
            tests.append(test | {"pair": [names[first], names[second]]})
            differences.append(decibels[..., first] - decibels[..., second])
    return _paired_tests(tests, np.stack(differences, 2), seed)
