"""CER, WER and MCD of held-out trials, each beside what other trials' targets and noise would earn."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.permutation import Design, permutation_test
from neuro2text.eeg.transduction_models import Decoded, mel_target
from neuro2text.eeg.trials import numbered, people
from neuro2text.eeg.trust import Score, score
from neuro2text.models.config import sized
from neuro2text.text.normalise import normalise
from neuro2text.voice.distortion import mcd

BLOCK_TRIALS = 48  # at most, among which audio is exchanged: every pair of them costs a DTW
FLOOR_TRIALS = 200  # a person


def _crossed(decoded: Sequence[Decoded]) -> bool:
    return len({each.fold for each in decoded}) > 1


def text_scores(tested: Corpus, decoded: Sequence[Decoded], seed: int, **details: Any) -> list[Score]:
    references, targets = np.unique([normalise(text) for text in tested.column("text")], return_inverse=True)
    found, trials = [], np.arange(len(tested))
    for name, divide in (("CER", list), ("WER", str.split)):
        truths = [divide(text) for text in references.tolist()]
        length = max(float(np.mean([len(truths[target]) for target in targets])), 1)
        errors, noise = (
            cdist([divide(normalise(each.texts[side])) for each in decoded], truths, scorer=Levenshtein.distance)
            * (100 / length)
            for side in range(2)
        )  # (trials, references)
        outcome = permutation_test(-errors, targets, Design.of(tested), _crossed(decoded), seed)
        values = errors[trials, targets].mean(), -outcome.chance, noise[trials, targets].mean()
        found.append(score(f"{name}, {details['model']}", *values, outcome, True, metric=name, **details))
    return found


def mean_frames(training: Corpus, in_step: bool) -> dict[str, np.ndarray]:
    """Each person's mean mel frame: what a model says that has learnt only the voice."""
    return {
        subject: np.concatenate([mel_target(trial, in_step) for trial in own.spread(FLOOR_TRIALS)]).mean(0)
        for subject, own in people(training).items()
    }


def audio_score(
    tested: Corpus, decoded: Sequence[Decoded], floors: Sequence[np.ndarray], in_step: bool, seed: int, **details: Any
) -> tuple[Score, np.ndarray]:
    """Also each trial's MCD, as (trials, 3): from the EEG, from noise, and of its mean frame in `floors`."""
    design = Design.of(tested)
    place = np.array([np.sum(design.blocks[:trial] == block) for trial, block in enumerate(design.blocks)])
    blocks = numbered(zip(design.blocks, place // BLOCK_TRIALS, strict=True))
    # A target's number holds within its block, and trials that share their audio share it.
    targets, table, own = np.zeros(len(tested), int), np.zeros((len(tested), BLOCK_TRIALS)), np.zeros((len(tested), 3))
    for block in np.unique(blocks):
        trials = np.flatnonzero(blocks == block)
        mels = [mel_target(trial, in_step) for trial in tested.take(trials)]
        targets[trials] = numbered(xxhash.xxh3_64_intdigest(mel.tobytes()) for mel in mels)
        distinct = [mels[first] for first in np.unique(targets[trials], return_index=True)[1]]
        for trial, truth in zip(trials.tolist(), mels, strict=True):
            from_eeg, from_noise = sized(decoded[trial].mels)
            table[trial, : len(distinct)] = [mcd(from_eeg, other, not in_step) for other in distinct]
            flat = np.broadcast_to(floors[trial], truth.shape)
            own[trial] = table[trial, targets[trial]], mcd(from_noise, truth, not in_step), mcd(flat, truth)
    outcome = permutation_test(-table, targets, Design(design.people, blocks), _crossed(decoded), seed)
    value, noise, floor = own.mean(0).tolist()
    details |= {"metric": "MCD", "floor": floor, "dtw": not in_step}
    return score(f"MCD, {details['model']}", value, -outcome.chance, noise, outcome, True, **details), own
