"""What the T12 and T15 releases and the simulator share: crossings then band power, in 20 ms bins, z-scored."""

from collections.abc import Sequence

import numpy as np

from neuro2text.corpus.info import CorpusInfo

RATE = 50.0


def electrode_info(arrays: Sequence[str], source: str, simulated: bool) -> CorpusInfo:
    """`arrays` names each electrode's array."""
    channels = tuple(f"{kind}_{electrode}" for kind in ("crossings", "power") for electrode in range(len(arrays)))
    groups = tuple(arrays) * 2
    return CorpusInfo(
        channels=channels, units=("z",) * len(channels), groups=groups, source=source, simulated=simulated
    )


def zscore_block(signals: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Scales a block's trials by the mean and population SD of all its bins, as the labs do. This is not causal."""
    pooled = np.concatenate(signals, dtype=np.float32)  # (block frames, channels)
    pooled -= pooled.mean(axis=0, dtype=np.float64).astype(np.float32)
    pooled /= np.sqrt(np.square(pooled).mean(axis=0, dtype=np.float64)).astype(np.float32) + 1e-8
    return np.split(pooled, np.cumsum([len(signal) for signal in signals[:-1]], dtype=int))
