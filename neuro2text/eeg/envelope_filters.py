"""Linear estimates of a heard envelope: ridge regression, and the filters in front of the network.

A listener's EEG is a list of stretches, each (repeats, samples, channels), which all follow one stimulus.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.linalg import solve
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from neuro2text.voice.distortion import correlation

Stretches = Sequence[np.ndarray]

RIDGE_SECONDS, PENALTIES, VALIDATION_SHARE = 0.4, (0.01, 0.1, 1.0, 10.0), 0.2
FILTER_SECONDS = 2.0  # half before the sound, and half after
SPECTRUM_SECONDS = 0.5  # of lags behind a cross-spectrum; more would resolve only noise
NOISE_FLOOR = 0.04  # of the mean channel's power; weaker directions are not amplified further
RESPONSE_BAND = (1.0, 8.0)  # Hz
RESPONSE_START, RESPONSE_END = (-0.03, 0.025), (0.33, 0.05)  # seconds after the sound, and how softly each edge falls
GROUP_SHARE = 0.4  # of a listener's repeatability that is taken from all listeners
LEVEL_SECONDS = 0.35  # SD of the window over which the EEG's level is measured
HALF_GAIN = 0.7  # the repeatability, relative to the best component's, at which a component is halved


def _lag_covariances(stretches: Stretches, lags: int) -> np.ndarray:
    """(lags, channels, channels): the mean of x[t] x[t + lag]'. No product spans two stretches or repeats."""
    joined = np.concatenate([np.pad(x, [(0, 0), (0, lags), (0, 0)]).reshape(-1, x.shape[2]) for x in stretches])
    products = [joined[: len(joined) - lag].T @ joined[lag:] for lag in range(lags)]
    return np.stack(products) / sum(x[..., 0].size for x in stretches)


def _responses(stretches: Stretches, targets: Stretches, lags: range) -> np.ndarray:
    """(repeats, targets, lags, channels): the mean of target[t] x[t + lag], for (samples, targets) a stretch."""
    total, reach = np.zeros((), np.float32), max(map(abs, lags))
    for x, target in zip(stretches, targets, strict=True):
        padded = np.pad((target - target.mean(0)).T, [(0, 0), (reach, reach)])
        delayed = np.stack([padded[:, reach - lag :][:, : len(target)] for lag in lags], 1)
        total = total + delayed @ x[:, None]
    return total / sum(map(len, targets))


def apply_filters(x: np.ndarray, filters: np.ndarray, first_lag: int, margin: int = 0) -> np.ndarray:
    """(repeats, margin + samples + margin, outputs), from (1 or repeats, outputs, lags, channels) filters."""
    length = fft.next_fast_len(x.shape[1] + filters.shape[2] + 2 * margin, real=True)
    spectra = np.einsum("rfc,rofc->rfo", fft.rfft(x, length, 1), fft.rfft(filters, length, 2).conj())
    return np.roll(fft.irfft(spectra, length, 1), margin - first_lag, 1)[:, : x.shape[1] + 2 * margin]


def _ridges(stretches: Stretches, targets: Stretches, lags: int, penalties: Sequence[float]) -> np.ndarray:
    """(1, penalties, lags, channels)."""
    blocks = _lag_covariances(stretches, lags)
    gram = np.block([[blocks[j - i] if j >= i else blocks[i - j].T for j in range(lags)] for i in range(lags)])
    cross = _responses(stretches, [target[:, None] for target in targets], range(lags)).mean(0).ravel()
    ridge = np.eye(len(gram), dtype=np.float32) * gram.diagonal().mean()
    weights = [solve(gram + penalty * ridge, cross, assume_a="pos", check_finite=False) for penalty in penalties]
    return np.reshape(weights, (1, len(penalties), lags, -1))


def fit_ridge(listeners: Sequence[Stretches], targets: Stretches, rate: float) -> list[np.ndarray]:
    """Each listener's filters. The penalty is the one that does best, over all, on the end of the longest stretch."""
    lags, longest = round(RIDGE_SECONDS * rate), int(np.argmax([len(target) for target in targets]))
    cut = len(targets[longest]) - min(round(VALIDATION_SHARE * sum(map(len, targets))), len(targets[longest]) // 2)
    ends = [cut - lags if place == longest else None for place in range(len(targets))]
    inner, fits = [target[:end] for target, end in zip(targets, ends, strict=True)], np.zeros(len(PENALTIES))
    for own in listeners:
        filters = _ridges([x[:, :end] for x, end in zip(own, ends, strict=True)], inner, lags, PENALTIES)
        estimates = apply_filters(own[longest][:, cut:], filters, 0).T  # (penalties, samples, repeats)
        fits += [correlation(each, targets[longest][cut:, None]) for each in estimates]
    return [_ridges(own, targets, lags, [PENALTIES[fits.argmax()]]) for own in listeners]


def levelled(x: np.ndarray, rate: float) -> np.ndarray:
    """Each repeat at a steady level, so that blinks and bursts of muscle activity count for less."""
    power = gaussian_filter1d(np.square(x).mean(2, keepdims=True), LEVEL_SECONDS * rate, axis=1)
    return x / np.sqrt(power + np.finfo(np.float32).tiny)


@dataclass(frozen=True)
class FrontEnd:
    """One listener's Wiener filters, which estimate each target."""

    by_repeat: np.ndarray  # (repeats, targets, lags, channels), each from that repeat's response alone

    def __call__(self, x: np.ndarray, margin: int) -> np.ndarray:
        return self._apply(x, self.by_repeat.mean(0, keepdims=True), margin)

    def for_training(self, x: np.ndarray, margin: int) -> np.ndarray:
        """Each repeat through the other repeats' filters, so that it looks as noisy as unseen EEG will."""
        return self._apply(x, (self.by_repeat.sum(0) - self.by_repeat) / (len(x) - 1), margin)

    def _apply(self, x: np.ndarray, filters: np.ndarray, margin: int) -> np.ndarray:
        return apply_filters(x, filters, -(filters.shape[2] // 2), margin)


def fit_front_ends(listeners: Sequence[Stretches], targets: Stretches, rate: float) -> list[FrontEnd]:
    """Ridge has too many weights for a short stimulus. Here the response is estimated in whitened EEG, and then kept
    only at the lags where responses lie, and in the components that repeat from one hearing to the next."""
    reach = round(FILTER_SECONDS * rate / 2)
    lags = range(-reach, reach)
    whiteners, repeatabilities = zip(*(_whitener(own, rate, len(lags)) for own in listeners), strict=True)
    seconds, group = np.array(lags, np.float32)[:, None] / rate, np.mean(repeatabilities, 0)
    window = expit((seconds - RESPONSE_START[0]) / RESPONSE_START[1]) * expit(
        (RESPONSE_END[0] - seconds) / RESPONSE_END[1]
    )
    found = []
    for own, whitener, repeatability in zip(listeners, whiteners, repeatabilities, strict=True):
        strengths, components = np.linalg.eigh(repeatability + GROUP_SHARE * (group - repeatability))
        strengths = strengths.clip(min=0)
        gains = strengths / (strengths + HALF_GAIN * strengths[-1] + 1e-12)
        response = _whitened(_responses(own, targets, lags), whitener) * window @ (components * gains @ components.T)
        found.append(FrontEnd(_whitened(response, whitener)))
    return found


def _cross_spectra(stretches: Stretches, rate: float, length: int) -> np.ndarray:
    """(frequencies, channels, channels): the mean of X X*, smoothed by a triangular window over the lags."""
    lags = round(SPECTRUM_SECONDS * rate)
    covariances = _lag_covariances(stretches, lags) * np.linspace(1, 0, lags, False, dtype=np.float32)[:, None, None]
    one_side = fft.rfft(covariances, length, 0)
    return one_side.conj() + one_side.swapaxes(1, 2) - covariances[0]


def _whitener(stretches: Stretches, rate: float, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For each frequency; and the (channels, channels) covariance of the whitened EEG between different repeats."""
    spectra = _cross_spectra(stretches, rate, length)
    powers, axes = np.linalg.eigh(spectra)
    floor = NOISE_FLOOR * np.mean([np.square(x).mean() for x in stretches])
    whitener = axes * (powers.clip(min=0) + floor)[:, None] ** -0.5 @ axes.conj().swapaxes(1, 2)
    # The mean over repeats still holds each repeat's product with itself.
    evoked = _cross_spectra([x.mean(0, keepdims=True) for x in stretches], rate, length) - spectra / len(stretches[0])
    hertz = fft.rfftfreq(length, 1 / rate)
    band = (hertz >= RESPONSE_BAND[0]) & (hertz <= RESPONSE_BAND[1])
    return whitener, (whitener[band] @ evoked[band] @ whitener[band]).real.sum(0)


def _whitened(filters: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    spectra = np.einsum("fcd,rofd->rofc", whitener, fft.rfft(filters, axis=2), optimize=True)
    return fft.irfft(spectra, filters.shape[2], 2)
