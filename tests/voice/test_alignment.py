from itertools import groupby, product

import numpy as np
import pytest

from neuro2text.corpus.readers.arctic import read_recordings
from neuro2text.io.audio import read_audio
from neuro2text.voice.alignment import PAUSE, ctc_positions, ctc_times, dtw_positions, refined
from neuro2text.voice.mel import MelDefinition, log_mel
from neuro2text.voice.segmenter import Segmenter


@pytest.mark.parametrize("labels", [[1], [1, 2], [2, 2], [1, 2, 1], [1, 1, 2]])
def test_ctc_times_are_those_of_the_best_of_all_paths(labels):
    for log_probs in np.random.default_rng(0).normal(size=(5, 6, 3)):
        paths = [path for path in product(range(3), repeat=6) if [k for k, _ in groupby(path) if k] == labels]
        best = max(paths, key=lambda path: log_probs[range(6), path].sum())
        runs = [list(frames) for token, frames in groupby(range(6), best.__getitem__) if token]
        assert ctc_times(log_probs, np.array(labels)).tolist() == [np.mean(run) + 0.5 for run in runs]


def test_dtw_recovers_a_planted_warp():
    generator = np.random.default_rng(0)
    warp = np.cumsum(generator.integers(3, size=80))
    audio = generator.normal(size=(warp[-1] + 1, 10))
    costs = np.linalg.norm(audio[warp][:, None] - audio, axis=2)
    np.testing.assert_array_equal(dtw_positions(costs), warp)


def test_sounds_land_on_their_times_and_silence_fills_a_long_rest():
    places = np.repeat([PAUSE, 0, 1, 3, 4, PAUSE], 5)  # two words; label 2 is the boundary, which has no sound
    positions = ctc_positions(np.array([20, 30, 32, 100, 110, 112.0]), places, 140)
    assert positions[[20, 25, 30, 100, 110]].tolist() == [7, 9.5, 12, 17, 22]
    heard = places[np.nan_to_num(positions).round().astype(int)]
    assert [place for place, _ in groupby(heard)] == [PAUSE, 0, 1, PAUSE, 3, 4, PAUSE]
    assert max((heard == place).sum() for place in (0, 1, 3, 4)) <= 13


def test_refining_mends_late_ctc_times_and_does_not_linger_on_an_easy_frame():
    true = np.arange(120) / 3  # speech at a third of the audio's pace
    costs = np.minimum(abs(true[:, None] - np.arange(40)), 2).astype(np.float32)
    assert abs(refined(true - 1, costs) - true)[10:-10].max() < 0.4
    costs = np.ones((120, 40), np.float32)
    costs[:, 20] = 0.8
    assert np.bincount(refined(true, costs).round().astype(int)).max() <= 4


def test_the_segmenter_finds_arctics_phone_times(samples):
    recordings = read_recordings(samples / "arctic")[:130]
    mels = [log_mel(read_audio(one.audio, 16000), 16000, MelDefinition()) for one in recordings]
    labels = [[phone.replace("pau", "SIL") for phone, _, _ in one.phones] for one in recordings]
    segmenter, errors = Segmenter(mels[:120], labels[:120]), []
    for mel, row, one in list(zip(mels, labels, recordings, strict=True))[120:]:
        places = segmenter.places(mel, row)
        starts = [(np.argmax(places == place) - 0.5) / 62.5 - phone[1] for place, phone in enumerate(one.phones)]
        errors += [
            error - 0.015 for error, label in zip(starts, row, strict=True) if label != "SIL"
        ]  # theirs are early
    assert np.mean(np.abs(errors) < 0.032) > 0.85
