"""How far one log-mel spectrogram is from another."""

import numpy as np
from scipy.fft import dct
from scipy.spatial.distance import cdist

CEPSTRA = 24


def _cepstra(mel: np.ndarray) -> np.ndarray:
    """c1 to c24 of ln(mel) = c0 + sum of c_d cos(d w). Leaving out c0 ignores loudness."""
    return dct(mel.astype(float))[:, 1 : CEPSTRA + 1] / mel.shape[1]


def paired_frames(mel: np.ndarray, reference: np.ndarray, dtw: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Frame by frame up to the shorter one's end, or along the exact DTW path between the cepstra."""
    if not dtw:
        return mel[: len(reference)], reference[: len(mel)]
    from librosa.sequence import dtw as best_warp

    ours, theirs = best_warp(C=cdist(_cepstra(mel), _cepstra(reference)))[1][::-1].T
    return mel[ours], reference[theirs]


def mcd(mel: np.ndarray, reference: np.ndarray, dtw: bool = False) -> float:
    """Mel-cepstral distortion in dB: the mean over frames of 10 / ln 10 * sqrt(2 * sum of (c_d - c'_d)^2)."""
    ours, theirs = map(_cepstra, paired_frames(mel, reference, dtw))
    return float(10 / np.log(10) * np.sqrt(2 * np.square(ours - theirs).sum(1)).mean())


def correlation(values: np.ndarray, reference: np.ndarray) -> float:
    """Pearson's r over the first axis, as the mean over any second one. What is constant counts as 0."""
    if len(values) < 2:
        return 0.0
    ours, theirs = (one - one.mean(0) for one in (values.astype(float), reference.astype(float)))
    scale = np.sqrt(np.square(ours).sum(0) * np.square(theirs).sum(0))
    return float(np.mean((ours * theirs).sum(0) / np.maximum(scale, 1e-12)))


def mel_correlation(mel: np.ndarray, reference: np.ndarray, dtw: bool = False) -> float:
    return correlation(*paired_frames(mel, reference, dtw))
