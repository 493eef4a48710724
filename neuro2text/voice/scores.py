"""How close one sound is to the true speech."""

import warnings

import numpy as np

from neuro2text.voice.distortion import correlation, mcd, mel_correlation
from neuro2text.voice.mel import MelDefinition, log_mel
from neuro2text.voice.prosody import prosody

DEFINITION = MelDefinition()  # scores use this one, whichever the model has, so that they can be compared


def acoustic_scores(sound: np.ndarray, truth: np.ndarray, in_step: bool) -> dict[str, float]:
    """Both are at `DEFINITION.sample_rate`. Speech with a timing of its own has only the scores that use DTW."""
    rate = DEFINITION.sample_rate
    if in_step:
        sound = np.pad(sound, (0, max(len(truth) - len(sound), 0)))[: len(truth)]
    mels = log_mel(sound, rate, DEFINITION), log_mel(truth, rate, DEFINITION)
    scores = {"mcd_dtw": mcd(*mels, dtw=True), "mel_correlation": mel_correlation(*mels, dtw=not in_step)}
    if not in_step:
        return scores
    from pystoi import stoi

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # under 0.4 s of speech scores 0
        intelligibility = float(stoi(truth, sound, rate)) if len(truth) > rate // 10 else 0.0
    ours, theirs = prosody(sound, rate), prosody(truth, rate)
    voiced = np.isfinite(ours.semitones + theirs.semitones)
    return scores | {
        "mcd": mcd(*mels),
        "stoi": intelligibility,
        "pitch_correlation": correlation(ours.semitones[voiced], theirs.semitones[voiced]),
        "loudness_correlation": correlation(ours.decibels, theirs.decibels),
    }
