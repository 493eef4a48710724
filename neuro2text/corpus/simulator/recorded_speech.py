"""A simulated cortex that is driven by real speech: its phones' times, its pitch and its loudness, and nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from neuro2text.corpus.intracortical import RATE, electrode_info
from neuro2text.corpus.readers.arctic import ALIGNMENTS, Recording, Span, read_recordings
from neuro2text.corpus.readers.source import Source
from neuro2text.corpus.simulator.articulation import DIMENSIONS, Speaker
from neuro2text.corpus.simulator.config import RecordedSpeechConfig
from neuro2text.corpus.simulator.cortex import Cortex
from neuro2text.corpus.simulator.layouts import array_names
from neuro2text.corpus.simulator.sessions import BLOCK_TRIALS, FIRST_DAY, Block
from neuro2text.corpus.store import SPLITS
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.io.audio import read_audio
from neuro2text.io.progress import progress
from neuro2text.text.normalise import normalise
from neuro2text.text.tokens import SIL, arpabet
from neuro2text.voice.prosody import prosody

AUDIO_RATE = 16000
PAUSES, OTHER_NAMES = {"pau", "sil", "sp", "h#", ""}, {"ax": "AH", "axr": "ER"}


def simulate_from(folder: Path, config: RecordedSpeechConfig) -> Source:
    """Each recording is one trial, with its audio. A sentence that recurs is used once, so the splits share none."""
    recordings = list({normalise(one.text): one for one in reversed(read_recordings(folder))}.values())[::-1]
    if len(recordings) < 5:
        raise InputError(f"{folder}: three splits need at least five recordings with different texts")
    phones = [_phones(one, folder / ALIGNMENTS) for one in recordings]
    info = electrode_info(array_names(config.electrodes), "arctic", simulated=True)
    return Source(info, [folder / ALIGNMENTS, *(one.audio for one in recordings)], _trials(recordings, phones, config))


def _phones(recording: Recording, source: Path) -> list[Span]:
    phones = []
    for name, start, end in recording.phones:
        if phone := OTHER_NAMES.get(name.lower()) or arpabet(name):
            phones.append((phone, start, end))
        elif name.lower() not in PAUSES:
            raise InputError(f"{source}: {recording.id} has the phone {name!r}, which is not ARPAbet")
    if not (phones and recording.words and normalise(recording.text)):
        raise InputError(f"{source}: {recording.id} needs its text, phones and words")
    return phones


def _labels(phones: list[Span], words: list[Span]) -> tuple[str, ...]:
    owners = np.searchsorted([start for _, start, _ in words], [(start + end) / 2 for _, start, end in phones])
    last = np.diff(owners, append=-1) != 0
    return tuple(token for (phone, _, _), ends in zip(phones, last, strict=True) for token in [phone, SIL][: 1 + ends])


def _larynx(audio: np.ndarray) -> np.ndarray:
    """(frames, 2) pitch and loudness. Pitch glides through unvoiced stretches, as the muscles' tension does."""
    semitones, decibels = prosody(audio[round(AUDIO_RATE / RATE / 2) :], AUDIO_RATE, RATE)  # at each bin's middle
    voiced = np.flatnonzero(np.isfinite(semitones))
    pitch = np.interp(np.arange(len(semitones)), voiced, semitones[voiced]) if len(voiced) else 0 * decibels + np.nan
    return np.stack([pitch, decibels], 1)


def _trials(recordings: list[Recording], phones: list[list[Span]], config: RecordedSpeechConfig) -> Iterator[Trial]:
    generator = np.random.default_rng(config.seed)
    phone_seconds = float(np.mean([end - start for spans in phones for _, start, end in spans]))
    speaker = Speaker(phone_seconds, config.motor_noise, generator)
    cortex = Cortex(config.electrodes, config.tuning, config.shared_noise, generator, DIMENSIONS + 2)
    larynx = [_larynx(read_audio(one.audio, AUDIO_RATE)) for one in progress(recordings, "pitch", unit="sentence")]
    val, test = (max(round(share * len(recordings)), 1) for share in (config.val_share, config.test_share))
    splits = np.split(np.arange(len(recordings)), [-val - test, -test])
    pooled = np.concatenate([larynx[index] for index in splits[0]])
    mean, sd, number = np.nanmean(pooled, 0), np.nanstd(pooled, 0) + 1e-6, 0
    for split, members in zip(SPLITS, splits, strict=True):
        for indices in np.array_split(members, -(-len(members) // BLOCK_TRIALS)):
            recorded, number = [], number + 1
            for index in indices:
                voice = config.prosody * np.nan_to_num((larynx[index] - mean) / sd)
                drive = np.hstack([speaker.follow(phones[index], len(voice), generator), voice], dtype=np.float32)
                recorded.append(cortex.record(drive, generator))
            texts, (crossings, power) = (
                [recordings[index].text for index in indices],
                map(list, zip(*recorded, strict=True)),
            )
            block = Block(f"{FIRST_DAY:%Y.%m.%d}", number, split, texts, crossings, power)
            for index, trial in zip(indices, block.trials(), strict=True):
                one = recordings[index]
                audio, labels = read_audio(one.audio, AUDIO_RATE), _labels(phones[index], one.words)
                yield replace(trial, id=one.id, phonemes=labels, audio=audio, audio_rate=AUDIO_RATE)
