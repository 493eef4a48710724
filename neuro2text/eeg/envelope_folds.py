"""Decoding one held-out stretch of a stimulus. The stretches are cut apart before anything is filtered or fitted."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Trial
from neuro2text.eeg.config import Band
from neuro2text.eeg.envelope_filters import Stretches, apply_filters, fit_front_ends, fit_ridge, levelled
from neuro2text.eeg.fitting import fit_model
from neuro2text.eeg.trust import noise_like
from neuro2text.features.filters import band_pass, zero_phase
from neuro2text.io.config import Config
from neuro2text.models.model import Model
from neuro2text.training.config import TrainConfig

BAND, BROADBAND = TARGETS = ("band", "broadband")
NETWORK, FRONT_END, RIDGE = METHODS = ("network", "front end alone", "ridge")
CUES = CorpusInfo(channels=(*TARGETS, "loudness", "onsets"))  # what the front end estimates, and the network reads
LOUDNESS_POWER = 0.3
CONTEXT_SECONDS = 0.125  # each way, in one patch
WINDOW_SECONDS, HOP_SECONDS = 4.0, 1.0  # of training examples

# By target and method: (2, repeats, samples), from the EEG and from noise. The repeats are all listeners', in order.
Estimates = dict[tuple[str, str], np.ndarray]


class EnvelopeConfig(Config):
    folds: int = Field(default=5, ge=2)
    gap: NonNegativeFloat = 1.0  # seconds on each side of the test stretch that training leaves out
    band: Band = (1, 8)  # Hz; the envelope is reconstructed within it, and also as it stands
    steps: PositiveInt = 400
    seed: NonNegativeInt = 0


def cues_of(envelope: np.ndarray, band: tuple[float, float], rate: float) -> np.ndarray:
    """(samples, cues). Cortex follows compressed loudness and its rises at least as closely as the envelope."""
    loudness = envelope.clip(min=0) ** LOUDNESS_POWER
    unfiltered = np.stack([envelope, loudness, np.gradient(loudness).clip(min=0)], 1)
    return np.insert(zero_phase(unfiltered, band_pass(*band, rate)), 1, envelope, 1)


def training_stretches(samples: int, test: slice, gap: int, rate: float) -> list[slice]:
    parts = slice(0, test.start - gap), slice(test.stop + gap, samples)
    return [part for part in parts if part.stop - part.start >= WINDOW_SECONDS * rate]


def decode_fold(
    listeners: Sequence[np.ndarray], envelope: np.ndarray, rate: float, test: slice, config: EnvelopeConfig
) -> Estimates:
    """Each listener is (repeats, samples, channels)."""
    parts = training_stretches(len(envelope), test, round(config.gap * rate), rate)
    cues = [cues_of(envelope[part], config.band, rate) for part in parts]
    training = [[_centred(eeg[:, part]) for part in parts] for eeg in listeners]
    tested = [_centred(eeg[:, test]) for eeg in listeners]
    noise = [
        np.array(noise_like(list(unseen), list(own[0]), config.seed + number))
        for number, (unseen, own) in enumerate(zip(tested, training, strict=True))
    ]
    tested = [np.concatenate(sources) for sources in zip(tested, noise, strict=True)]
    found = _by_network(training, tested, cues, rate, config) | _by_ridge(training, tested, cues, rate, config.band)
    return {key: np.hstack([own.reshape(2, -1, own.shape[1]) for own in rows]) for key, rows in found.items()}


def _centred(eeg: np.ndarray) -> np.ndarray:
    return eeg - eeg.mean(1, keepdims=True)


def _by_ridge(
    training: Sequence[Stretches], tested: Stretches, cues: Stretches, rate: float, band: tuple[float, float]
) -> dict[tuple[str, str], list[np.ndarray]]:
    def in_band(eeg: np.ndarray) -> np.ndarray:
        return zero_phase(eeg.swapaxes(0, 1), band_pass(*band, rate)).swapaxes(0, 1)

    found = {}
    for column, (target, prepare) in enumerate(zip(TARGETS, (in_band, _centred), strict=True)):
        filters = fit_ridge([list(map(prepare, own)) for own in training], [cue[:, column] for cue in cues], rate)
        pairs = zip(tested, filters, strict=True)
        found[target, RIDGE] = [apply_filters(prepare(eeg), own, 0)[..., 0] for eeg, own in pairs]
    return found


def _by_network(
    training: Sequence[Stretches], tested: Stretches, cues: Stretches, rate: float, config: EnvelopeConfig
) -> dict[tuple[str, str], list[np.ndarray]]:
    """Each listener has filters of their own. What they give is alike in everyone, so one network serves all."""
    training = [[levelled(stretch, rate) for stretch in own] for own in training]
    margin, known, unknown = round(CONTEXT_SECONDS * rate), [], []
    for front_end, own, eeg in zip(fit_front_ends(training, cues, rate), training, tested, strict=True):
        estimates = [front_end.for_training(stretch, margin) for stretch in own]
        spread = np.hstack(estimates).std((0, 1)) + 1e-30
        known.append([each / spread for each in estimates])
        unknown.append(front_end(levelled(eeg, rate), margin) / spread)
    found = {}
    for column, target in enumerate(TARGETS):
        model = _fit_network(known, [cue[:, column] for cue in cues], rate, margin, config)
        trials = [[Trial("test", repeat, rate) for repeat in own] for own in unknown]
        found[target, NETWORK] = [np.array(model.trial_frames(own))[..., 0] for own in trials]
        found[target, FRONT_END] = [own[:, margin:-margin, column] for own in unknown]
    return found


def _fit_network(
    listeners: Sequence[Stretches], targets: Stretches, rate: float, margin: int, config: EnvelopeConfig
) -> Model:
    size, hop = round(WINDOW_SECONDS * rate), round(HOP_SECONDS * rate)

    def windows() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for stretches in listeners:
            for repeats, target in zip(stretches, targets, strict=True):
                for start in range(0, len(target) - size + 1, hop):
                    yield from ((row[start:][: size + 2 * margin], target[start:][:size]) for row in repeats)

    model = {
        "normalise": False,
        "input": {"kind": "none"},
        "patch": {"size": 2 * margin + 1, "stride": 1, "pad": False},  # which uses up the margins
        "encoder": {"kind": "conv", "width": 16, "layers": 2, "lookahead": 5, "dropout": 0},
        "head": {"kind": "none"},
        "regression": {"target": "envelope", "loss": "correlation", "decoder": None},
    }
    augment = dict.fromkeys(("noise_epochs", "offset", "stretch", "warp", "shift", "masks"), 0) | {"noise": 0.4}
    settings = {"model": model, "augment": augment, "optimiser": {"lr": 0.012}, "steps": config.steps}
    trials = (Trial(str(n), cues, rate, audio=target, audio_rate=rate) for n, (cues, target) in enumerate(windows()))
    return fit_model(trials, CUES, TrainConfig.model_validate(settings | {"batch_size": 16, "seed": config.seed}))
