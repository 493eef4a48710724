from itertools import groupby, product

import numpy as np
import pytest
import torch

from neuro2text.errors import InputError
from neuro2text.models.batch import ctc_frames
from neuro2text.models.characters import search_characters
from neuro2text.models.heads import DIPHONE_SHARE, DiphoneHead
from neuro2text.models.labels import labels_of, text_of
from neuro2text.text.greedy import greedy_tokens

ARPA = """\\data\\
ngram 1=5
ngram 2=1

\\1-grams:
-6\t<unk>\t0
0\t<s>\t0
-0.5\t</s>\t0
-0.3\tcat\t0
-5\tcut\t0

\\2-grams:
-0.1\t<s> cat

\\end\\
"""


def path_sum(probabilities, wanted):
    paths = product(range(probabilities.shape[1]), repeat=len(probabilities))
    spelling = (path for path in paths if [token for token, _ in groupby(path) if token] == wanted)
    return sum(probabilities[range(len(path)), path].prod() for path in spelling)


def test_diphone_loss_matches_a_sum_over_all_paths():
    torch.manual_seed(0)
    head, hidden = DiphoneHead(width=4, tokens=3), torch.randn(1, 4, 4)
    pairs = [(0, 0), *product(range(3), (1, 2))]
    diphones = head.output(hidden)[0].softmax(1).detach().numpy()
    phonemes = np.stack([diphones[:, [pair[1] == token for pair in pairs]].sum(1) for token in range(3)], 1)
    np.testing.assert_allclose(head(hidden)[0].softmax(1).detach(), phonemes, atol=1e-6)
    likelihoods = path_sum(phonemes, [2, 1]), path_sum(diphones, [pairs.index((0, 2)), pairs.index((2, 1))])
    expected = -np.log(likelihoods) @ [1 - DIPHONE_SHARE, DIPHONE_SHARE] / 2
    assert head.loss(hidden, torch.tensor([4]), torch.tensor([[2, 1, 0]])).item() == pytest.approx(expected, rel=1e-5)


def test_equal_neighbours_need_a_frame_between_them():
    assert ctc_frames(torch.tensor([[3, 3, 3, 1], [2, 1, 0, 0]])).tolist() == [6, 2]


@pytest.mark.parametrize("units", ["characters", "words"])
def test_labels_spell_the_normalised_text(units):
    assert text_of(labels_of("It's  2 o'clock!", None, units), units) == "it's two o'clock"


def test_the_language_model_overrules_a_close_character(tmp_path):
    pytest.importorskip("pyctcdecode")
    tokens = ["<blank>", "SIL", "a", "c", "t", "u"]
    probabilities = np.full((4, 6), 1e-4)
    probabilities[[0, 1, 1, 2, 3], [3, 5, 2, 4, 1]] = 1, 0.6, 0.4, 1, 1
    (tmp_path / "lm.arpa").write_text(ARPA)
    assert text_of(greedy_tokens(probabilities, tokens), "characters") == "cut"
    assert search_characters([np.log(probabilities)], tokens, tmp_path / "lm.arpa", 0.5) == ["cat"]
    with pytest.raises(InputError, match="lm export"):
        search_characters([], tokens, tmp_path, 0.5)
