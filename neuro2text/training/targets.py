"""What the regression head should give for each trial."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from neuro2text.corpus.store import Corpus
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.io.progress import progress
from neuro2text.models.batch import Speech
from neuro2text.models.config import RegressionConfig, sized
from neuro2text.models.regression import ROUNDING, RegressionHead
from neuro2text.training.examples import Examples
from neuro2text.voice.alignment import PAUSE
from neuro2text.voice.mel import floored, frames_at, log_mel, loud_level
from neuro2text.voice.segmenter import Segmenter
from neuro2text.voice.tts import Tts

WARPED_RANGE = 9.5  # nats below the loud level. Against digital silence, a misplaced rest would outweigh any phone
SEGMENTER_TRIALS = 1000  # at most; more would hardly move its few parameters


def recorded_frames(trial: Trial, config: RegressionConfig) -> np.ndarray:
    """The trial's own audio as (frames, values): on the signal's timeline if it is aligned, else on its own."""
    if trial.audio is None or not trial.audio_rate or not trial.audio.size or not np.isfinite(trial.audio).all():
        raise InputError(f"trial {trial.id}: its audio is missing, empty or holds NaN")
    if config.target == "envelope":
        frames, own_rate, rate = trial.audio[:, None], trial.audio_rate, trial.rate
    else:
        frames, own_rate = log_mel(trial.audio, trial.audio_rate, config.mel), config.mel.frame_rate
        rate = own_rate
    if config.audio != "aligned":
        return frames
    times = np.arange(len(trial.features) * rate / trial.rate - ROUNDING) / rate
    return frames_at(frames, (times - trial.audio_offset) * own_rate)


def target_frames(corpus: Corpus, config: RegressionConfig, tts_cache: Path | None = None) -> list[np.ndarray]:
    if config.audio != "tts":
        return [recorded_frames(trial, config) for trial in progress(corpus, "reading audio", unit="trial")]
    tts = Tts(config.tts_voice, tts_cache)
    return [log_mel(audio, tts.rate, config.mel) for audio in tts.say_all(corpus.column("text"))]


def with_speech(parts: Sequence[Examples], config: RegressionConfig, tts_cache: Path | None) -> list[Examples]:
    """The first part is for training, and it alone teaches the segmenter."""
    frames = [target_frames(part.corpus, config, tts_cache) for part in parts]
    segmenter, every = None, -(-len(parts[0]) // SEGMENTER_TRIALS)
    if config.target == "mel" and any(parts[0].labels):
        segmenter = Segmenter(frames[0][::every], parts[0].labels[::every])

    floor = loud_level(frames[0]) - WARPED_RANGE

    def speech(values: np.ndarray, labels: Sequence[str]) -> Speech:
        places = segmenter.places(values, labels) if segmenter else np.full(len(values), PAUSE)
        return Speech(values if config.audio == "aligned" else floored(values, floor), places)

    return [
        Examples(part.corpus, part.labels, list(map(speech, found, part.labels)))
        for part, found in zip(parts, frames, strict=True)
    ]


def fit_scale(head: RegressionHead, examples: Examples) -> None:
    frames = np.concatenate([speech.frames for speech in sized(examples.spread(SEGMENTER_TRIALS).speech)], dtype=float)
    head.mean[:] = torch.from_numpy(frames.mean(0))
    head.sd.fill_(np.sqrt(frames.var(0).mean()) or 1)
