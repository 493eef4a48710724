"""Articulation to threshold crossings and spike-band power, on electrodes that drift from day to day."""

import numpy as np
from scipy.signal import lfilter

from neuro2text.corpus.intracortical import RATE
from neuro2text.corpus.simulator.articulation import DIMENSIONS

CROSSINGS = 0.48  # a bin, on the median electrode
SHARED_SOURCES, SHARED_SECONDS = 48, 0.6
BACKGROUND = 2.0  # band power from neurons too distant to cross the threshold, in crossings
MOST_CROSSINGS = 8.0  # the mean in one bin, bounded by the refractory period


class Cortex:
    def __init__(
        self,
        electrodes: int,
        tuning: float,
        shared_noise: float,
        generator: np.random.Generator,
        dimensions: int = DIMENSIONS,
    ) -> None:
        # One standard-normal column an electrode, so that drift can turn it without changing its statistics.
        self._state = generator.normal(size=(dimensions + 1, electrodes))  # tuning weights, then the resting rate
        self._depth = tuning * generator.gamma(3, 1 / 3, electrodes)  # a few electrodes are strongly tuned
        loadings = generator.normal(size=(SHARED_SOURCES, electrodes)) / np.sqrt(SHARED_SOURCES)
        loadings[0] = generator.normal(0.38, 0.3, electrodes)  # arousal, which moves most electrodes together
        self._loadings = (shared_noise * loadings).astype(np.float32)
        self._power_noise = generator.lognormal(np.log(0.42), 0.3, electrodes).astype(np.float32)
        self._microvolts = generator.lognormal(np.log(60), 0.4, electrodes).astype(np.float32)  # squared, a crossing

    def drift(self, amount: float, generator: np.random.Generator) -> None:
        """Moves on a day, after which tuning and resting rates correlate by 1 - `amount` with the day before."""
        kept = 1 - amount
        self._state = kept * self._state + np.sqrt(1 - kept**2) * generator.normal(size=self._state.shape)

    def record(self, articulation: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Crossings and band power in microvolts squared, each (frames, electrodes)."""
        weights = (self._depth * self._state[:-1]).astype(np.float32)
        resting = (CROSSINGS * np.exp(0.6 * self._state[-1])).astype(np.float32)
        drive = articulation @ weights + _slow_noise(len(articulation), generator) @ self._loadings
        crossings = generator.poisson(np.minimum(resting * np.exp(drive), MOST_CROSSINGS)).astype(np.float32)
        noise = generator.standard_normal(crossings.shape, dtype=np.float32) * self._power_noise
        background = BACKGROUND * np.exp(0.4 * drive + noise)
        return crossings, self._microvolts * (crossings + background)


def _slow_noise(frames: int, generator: np.random.Generator) -> np.ndarray:
    """(frames, sources) of unit variance, starting in its steady state."""
    kept = np.exp(-1 / (SHARED_SECONDS * RATE))
    steps = generator.normal(size=(frames, SHARED_SOURCES))
    steps[1:] *= np.sqrt(1 - kept**2)
    return lfilter([1], [1, -kept], steps, axis=0).astype(np.float32)
