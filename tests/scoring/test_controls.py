from itertools import product

import numpy as np
import pytest

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.trial import Trial
from neuro2text.lm.build import build_lm
from neuro2text.lm.config import LmConfig
from neuro2text.lm.store import LanguageModel
from neuro2text.scoring.controls import as_noise, channel_sets, likeliest_sentences, partners, without_channels


def test_a_partner_is_another_trial_of_the_same_session():
    sessions = np.array(list("aabbbab"))
    found = partners(sessions)
    assert (found != np.arange(7)).all()
    assert (sessions[found] == sessions).all()
    assert sorted(found) == list(range(7))


def test_noise_and_ablation_remove_what_was_planted():
    trials = [Trial(str(level), np.full((5 + level, 3), level, np.float32), 50) for level in range(6)]
    for level, (noisy, ablated) in enumerate(zip(as_noise(trials), without_channels(trials, [1]), strict=True)):
        assert noisy.features.shape == ablated.features.shape == (5 + level, 3)
        assert (noisy.features != level).all()
        assert (ablated.features == level).all(0).tolist() == [True, False, True]
        assert (trials[level].features == level).all()


def test_channels_are_ablated_by_array_or_singly_or_in_runs():
    assert channel_sets(CorpusInfo(channels=tuple("abc"), groups=tuple("xyx"))) == {"x": [0, 2], "y": [1]}
    assert channel_sets(CorpusInfo(channels=("Fz", "Cz"))) == {"Fz": [0], "Cz": [1]}
    runs = channel_sets(CorpusInfo.numbered(64))
    assert (runs["4 to 7"], len(runs)) == ([4, 5, 6, 7], 16)


def test_the_language_models_guess_is_the_best_by_brute_force(tmp_path):
    (tmp_path / "text.txt").write_text("yes\nyes\nno water\ni want water\ni want water\ni want no water\n")
    build_lm([tmp_path / "text.txt"], tmp_path / "lm", LmConfig(order=3))
    lm = LanguageModel.load(tmp_path / "lm")
    for length, guess in list(enumerate(likeliest_sentences(lm, 4)))[1:]:
        every = [" ".join(words) for words in product(lm.word_ids, repeat=length)]
        assert lm.scores([guess])[0] == pytest.approx(lm.scores(every).max())
