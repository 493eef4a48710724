"""The front end for raw EEG, ECoG and EMG: mains notches, then log band power and the slow wave, frame by frame."""

from functools import lru_cache

import numpy as np

from neuro2text.features.filters import CausalFilter, band_pass, notch
from neuro2text.features.raw_config import RawSpec

SLOW_CUTOFF = 0.4  # Hz; electrode drift lies below
PRIMING_SECONDS, LEAD_IN_SECONDS = 0.2, 1.0
POWER_FRAMES = 3  # over which power is averaged
CHUNK_VALUES = 1 << 18  # filtered at a time
SMALLEST_POWER = 1e-36  # below any signal, even in tesla


@lru_cache(maxsize=8)
def _sections(spec: RawSpec) -> list[np.ndarray]:
    bands = [*spec.bands, (SLOW_CUTOFF, min(spec.frame_rate / 4, spec.rate / 2))]
    return [notch(spec.notches, spec.rate), *(band_pass(low, high, spec.rate) for low, high in bands)]


@lru_cache(maxsize=8)
def _priming(spec: RawSpec, samples: int) -> tuple[np.ndarray, np.ndarray]:
    """What fits an offset and hum to the first samples, and the hum's waves over the time before them."""
    before = round(LEAD_IN_SECONDS * spec.rate)
    phases = 2 * np.pi * np.outer(spec.notches, np.arange(-before, samples) / spec.rate)
    waves = np.concatenate([np.cos(phases), np.sin(phases)])  # (2 * notches, before + samples)
    basis = np.concatenate([np.ones((1, samples)), waves[:, before:]])
    return np.linalg.pinv(basis, rcond=1e-3), waves[:, :before]


class RawStream:
    """Samples in, frames out, the same however they are cut into chunks. A frame uses no sample after its own end.

    The exception is the first 0.2 s, which is held back to prime the filters. Unprimed, they would ring on the
    offset and the hum for longer than a word lasts.
    """

    def __init__(self, spec: RawSpec) -> None:
        self.spec, channels = spec, len(spec.channels)
        self._notch, *self._bands = (CausalFilter(sections, channels) for sections in _sections(spec))
        self._waiting = np.zeros((channels, 0))
        self._offset: np.ndarray | None = None
        self._powers: np.ndarray | None = None  # the latest frames', as (bands, channels, POWER_FRAMES - 1)

    def push(self, chunk: np.ndarray, last: bool = False) -> np.ndarray:
        """(samples, channels) to (frames, features). With `last`, nothing is held back for priming."""
        return self.frames(self.filtered(chunk, last))

    def filtered(self, chunk: np.ndarray, last: bool = False) -> np.ndarray:
        """The samples of whole frames in each band and then the slow wave, as (bands + 1, channels, samples)."""
        self._waiting = np.concatenate([self._waiting, chunk.T], axis=1)
        ready = self._waiting.shape[1] // self.spec.hop * self.spec.hop
        priming = round(PRIMING_SECONDS * self.spec.rate)
        if ready and self._offset is None and (last or self._waiting.shape[1] >= priming):
            self._prime(self._waiting[:, :priming])
        if not ready or self._offset is None:
            return np.zeros((len(self._bands), len(self._waiting), 0))
        samples, self._waiting = self._waiting[:, :ready], self._waiting[:, ready:]
        clean = self._notch.push(samples - self._offset)
        return np.stack([band.push(clean) for band in self._bands])

    def frames(self, filtered: np.ndarray) -> np.ndarray:
        kinds, channels, samples = filtered.shape
        if not samples:
            return np.zeros((0, kinds * channels), np.float32)
        framed = filtered.reshape(kinds, channels, -1, self.spec.hop)
        power = np.einsum("bcfs,bcfs->bcf", framed[:-1], framed[:-1]) / self.spec.hop
        earlier = power[..., :1].repeat(POWER_FRAMES - 1, 2) if self._powers is None else self._powers
        powers = np.concatenate([earlier, power], axis=2)
        self._powers = powers[..., 1 - POWER_FRAMES :]
        smooth = sum(powers[..., lag : lag + power.shape[2]] for lag in range(POWER_FRAMES)) / POWER_FRAMES
        features = np.concatenate([np.log(smooth + SMALLEST_POWER), framed[-1:].mean(3)])
        return np.ascontiguousarray(features.reshape(kinds * channels, -1).T, np.float32)

    def _prime(self, first: np.ndarray) -> None:
        fit, waves = _priming(self.spec, first.shape[1])
        weights = (first - first[:, :1]) @ fit  # (channels, 1 + 2 * notches); a flat channel stays exactly 0
        self._offset = first[:, :1] + weights[:, :1]
        self._notch.push(weights[:, 1:] @ waves)


def raw_frames(signal: np.ndarray, spec: RawSpec) -> np.ndarray:
    """A whole trial, as (frames, features). Samples after the last whole frame are left out."""
    stream, step = RawStream(spec), CHUNK_VALUES // len(spec.channels) + spec.hop
    starts = range(0, len(signal), step)
    return np.concatenate([stream.push(signal[start : start + step], start == starts[-1]) for start in starts])
