"""Statistics of one trial's crossings and band power, by which the simulator is compared with real recordings."""

import numpy as np
from scipy.stats import skew


def trial_statistics(features: np.ndarray) -> dict[str, float]:
    """`features` is (frames, crossings then band power). Each statistic is unchanged by z-scoring."""
    halves = np.hsplit(features.astype(np.float64), 2)
    live = (halves[0].std(axis=0) > 0) & (halves[1].std(axis=0) > 0)
    crossings, power = ((half[:, live] - half[:, live].mean(axis=0)) / half[:, live].std(axis=0) for half in halves)
    found = {
        "bins without a crossing": np.median((crossings == crossings.min(axis=0)).mean(axis=0)),
        "correlation of an electrode's two features": np.median((crossings * power).mean(axis=0)),
    }
    for name, signal in (("crossings", crossings), ("band power", power)):
        correlations = signal.T @ signal / len(signal)  # (electrodes, electrodes)
        found |= {
            f"{name}: skew": np.median(skew(signal)),
            f"{name}: autocorrelation at 40 ms": np.median((signal[2:] * signal[:-2]).mean(axis=0)),
            f"{name}: autocorrelation at 200 ms": np.median((signal[10:] * signal[:-10]).mean(axis=0)),
            f"{name}: mean correlation between electrodes": correlations[np.triu_indices_from(correlations, 1)].mean(),
            f"{name}: variance in the first component": np.linalg.eigvalsh(correlations)[-1] / len(correlations),
        }
    return {name: float(value) for name, value in found.items()}
