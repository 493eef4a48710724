"""The envelope of heard speech, from single repeats of a stimulus, on stretches that nobody trained on."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import fft

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.accuracy import PREDICTIONS
from neuro2text.eeg.envelope_folds import (
    BAND,
    BROADBAND,
    METHODS,
    NETWORK,
    RIDGE,
    TARGETS,
    WINDOW_SECONDS,
    EnvelopeConfig,
    cues_of,
    decode_fold,
    training_stretches,
)
from neuro2text.eeg.permutation import MOST_PERMUTATIONS, Outcome
from neuro2text.eeg.tables import score_table
from neuro2text.eeg.trials import Unsuited, common_rate, people
from neuro2text.eeg.trust import Score, judge, score
from neuro2text.io.progress import progress
from neuro2text.io.tables import write_jsonl
from neuro2text.report.blocks import Block, Picture, Section
from neuro2text.report.plots import figure

__all__ = ["EnvelopeConfig", "analyse", "sections"]

ARRAYS = {BAND: "envelopes.npz", BROADBAND: "broadband_envelopes.npz"}
HIGHEST_RATE, MOST_CHANNELS = 128, 128  # ridge's matrix grows with the square of each


def analyse(corpus: Corpus, config: EnvelopeConfig, out: Path) -> dict[str, Any]:
    envelope, rate = _stimulus(corpus)
    edges = np.linspace(0, len(envelope), config.folds + 1).round().astype(int).tolist()
    tests = [slice(*ends) for ends in pairwise(edges)]
    if edges[1] < rate or not all(
        training_stretches(edges[-1], test, round(config.gap * rate), rate) for test in tests
    ):
        needs = f"1 s to test and, beyond the gap, {WINDOW_SECONDS:g} s to train on"
        raise Unsuited(corpus, f"its stimulus lasts {len(envelope) / rate:g} s; each fold needs {needs}")
    if config.band[0] >= rate / 2:
        raise Unsuited(corpus, f"band must begin below {rate / 2:g} Hz")
    by_person = people(corpus)
    listeners = [np.array([trial.features for trial in own]) for own in by_person.values()]
    if flat := [name for name, eeg in zip(by_person, listeners, strict=True) if not np.ptp(eeg, axis=1).any()]:
        raise Unsuited(corpus, f"the signal of {flat[0] or 'its listener'} never changes")
    ids, subjects = (np.concatenate([own.column(key) for own in by_person.values()]) for key in ("id", "subject"))
    folds = [decode_fold(listeners, envelope, rate, test, config) for test in progress(tests, "envelope", unit="fold")]
    # Filtered whole only here, for scoring.
    truths = dict(zip(TARGETS, cues_of(envelope, config.band, rate).T, strict=False))
    names = {BAND: "{:g}-{:g} Hz".format(*config.band), BROADBAND: "unfiltered"}
    pooled, personal, rows = {}, [], []
    for target, truth in truths.items():
        estimates = {method: [_standard(fold[target, method]) for fold in folds] for method in METHODS}
        shifted = {method: _shifted_correlations(own, truth, tests) for method, own in estimates.items()}
        for method, own in shifted.items():
            pooled[target, method] = _score(f"r, {method}", own, config.seed, condition=names[target], subject=None)
            rows += [
                {"target": target, "method": method, "id": trial, "subject": subject, "fold": fold, "r": float(r)}
                for fold, table in enumerate(own, 1)
                for trial, subject, r in zip(ids.tolist(), subjects.tolist(), table[0, :, 0], strict=True)
            ]
        for subject in by_person if len(by_person) > 1 else ():
            own = [table[:, subjects == subject] for table in shifted[NETWORK]]
            ridge = float(np.mean([table[0, subjects == subject, 0] for table in shifted[RIDGE]]))
            details = {"condition": names[target], "subject": subject, "ridge": ridge}
            personal.append(_score(f"r, {NETWORK}", own, config.seed, **details))
        (decoded, from_noise), (ridged, _) = (np.concatenate(estimates[method], 2) for method in (NETWORK, RIDGE))
        arrays = {"envelope": truth, "decoded": decoded, "from_noise": from_noise, "ridge": ridged, "rate": rate}
        numbers = np.arange(1, config.folds + 1).repeat(np.diff(edges))
        np.savez(out / ARRAYS[target], **arrays, fold=numbers, id=ids, subject=subjects)  # type: ignore[arg-type]
    judge(scores := [*pooled.values(), *personal])
    write_jsonl(out / PREDICTIONS, rows)
    _plot(out, personal or [pooled[BAND, NETWORK] | {"ridge": pooled[BAND, RIDGE]["value"]}], names[BAND])
    return {
        "correlation": pooled[BAND, NETWORK]["value"],
        "ridge_correlation": pooled[BAND, RIDGE]["value"],
        "broadband_correlation": pooled[BROADBAND, NETWORK]["value"],
        "broadband_ridge_correlation": pooled[BROADBAND, RIDGE]["value"],
        "band": names[BAND],
        "scores": scores,
    }


def _stimulus(corpus: Corpus) -> tuple[np.ndarray, float]:
    envelope, rate = corpus[0].audio, corpus[0].rate
    common_rate(corpus)
    if envelope is None or not all(
        trial.audio_rate == trial.rate == rate
        and len(trial.features) == len(envelope)
        and np.array_equal(trial.audio, envelope)  # type: ignore[arg-type]
        for trial in corpus
    ):
        raise Unsuited(
            corpus, "every trial must be a repeat of one stimulus, with its envelope as audio at the EEG's rate"
        )
    if not np.ptp(envelope) > 0:
        raise Unsuited(corpus, "its envelope is constant, or holds NaN")
    if rate > HIGHEST_RATE or len(corpus.info.channels) > MOST_CHANNELS:
        raise Unsuited(corpus, f"the envelope needs at most {HIGHEST_RATE} Hz and {MOST_CHANNELS} channels")
    if single := [name for name, own in people(corpus).items() if len(own) < 2]:
        raise Unsuited(corpus, f"{single[0] or 'its listener'} heard the stimulus once; each needs two repeats or more")
    return envelope, rate


def _standard(signals: np.ndarray) -> np.ndarray:
    centred = signals - signals.mean(-1, keepdims=True)
    return centred / (centred.std(-1, keepdims=True) + 1e-30)


def _shifted_correlations(
    estimates: Sequence[np.ndarray], truth: np.ndarray, tests: Sequence[slice]
) -> list[np.ndarray]:
    """For each fold, (2, repeats, shifts): r with the truth after each circular shift of it, from 0."""
    return [
        fft.irfft(fft.rfft(own) * fft.rfft(_standard(truth[test])).conj(), own.shape[2]) / own.shape[2]
        for own, test in zip(estimates, tests, strict=True)
    ]


def _score(name: str, folds: Sequence[np.ndarray], seed: int, **details: Any) -> Score:
    """A fold's repeats and listeners are shifted together: they heard one stimulus, and are not independent."""
    generator, means = np.random.default_rng(seed), [table.mean(1, dtype=float) for table in folds]
    (value, noise), null = np.mean([each[:, 0] for each in means], 0), np.zeros(MOST_PERMUTATIONS)
    for each in means:
        null += generator.choice(each[0], MOST_PERMUTATIONS) / len(means)
    # The folds train on each other, which can double the variance that shifts of fixed estimates show.
    p = ((null >= value / np.sqrt(2)).sum() + 1) / (MOST_PERMUTATIONS + 1)
    outcome = Outcome(p, 1 / (MOST_PERMUTATIONS + 1), chance=0.0)  # over all shifts, r sums to 0
    return score(name, value, outcome.chance, noise, outcome, **details)


def _plot(out: Path, scores: Sequence[Score], band: str) -> None:
    scores = [each for each in scores if each["condition"] == band]
    with figure(out / "listeners.png", height=2.8) as drawing:
        axes, places = drawing.subplots(), np.arange(len(scores))
        axes.bar(places - 0.2, [each["value"] for each in scores], 0.4, label=NETWORK)
        axes.bar(places + 0.2, [each["ridge"] for each in scores], 0.4, label=RIDGE, color="0.7")
        axes.scatter(places - 0.2, [each["noise"] for each in scores], 18, "C3", marker="x", label="noise input")
        axes.set_xticks(places, [each["subject"] or "all" for each in scores])
        axes.set_ylabel(f"r, {band}")
        drawing.legend(loc="outside upper right", ncols=3)
    with np.load(out / ARRAYS[BAND]) as arrays, figure(out / "example.png", height=4) as drawing:
        shown, decoded = arrays["fold"] == 1, arrays["decoded"]
        seconds = np.flatnonzero(shown) / arrays["rate"]
        examples = {f"One repeat, {arrays['id'][0]}": decoded[0], f"Mean of all {len(decoded)}": decoded.mean(0)}
        for axes, (title, estimate) in zip(drawing.subplots(2, sharex=True), examples.items(), strict=True):
            lines = axes.plot(seconds, _standard(arrays["envelope"][shown]), "0.5", seconds, _standard(estimate[shown]))
            axes.set(title=title, ylabel="SD")
        axes.set_xlabel("seconds")
        drawing.legend(lines, ["heard", "reconstructed"], loc="outside upper right", ncols=2)


def sections(results: dict[str, Any], out: Path) -> list[Section]:
    pooled = [each for each in results["scores"] if each["subject"] is None]
    personal = [each for each in results["scores"] if each["subject"] is not None]
    caption = (
        "Mean correlation of one repeat's estimate with the envelope, on stretches that no listener trained on. "
        "The condition is the envelope's band, and a permutation is a circular shift of a fold."
    )
    blocks: list[Block] = [
        score_table(pooled, caption),
        Picture(out / "listeners.png", "Each listener's mean over repeats and folds."),
        Picture(out / "example.png", "The first test stretch. Only single repeats are scored."),
    ]
    if personal:
        blocks.append(score_table(personal, "By listener."))
    return [Section("The heard envelope", blocks)]
