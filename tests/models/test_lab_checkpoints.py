import pickle
import shutil

import numpy as np
import pytest
import torch

from neuro2text.cli import main
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.errors import InputError
from neuro2text.models.lab_checkpoints import import_checkpoint
from neuro2text.models.model import Model


@pytest.mark.parametrize("lab", ["t12", "t15"])
def test_an_imported_model_gives_the_labs_own_logits(samples, tmp_path, lab):
    assert main(["import-model", str(samples / "checkpoints" / lab), "--out", str(tmp_path / "model")]) == 0
    model, trial = Model.load(tmp_path / "model"), np.load(samples / f"intracortical/{lab}_trial.npz")
    assert str(trial["session"]) in model.sessions
    logits, _ = model.network(model.batch([Trial("a", trial["features"], 50, session=str(trial["session"]))], False))
    expected = np.load(samples / "checkpoints" / lab / "expected_logits.npy")
    np.testing.assert_allclose(logits[0].detach().cpu(), expected, atol=1e-4, rtol=0)


def test_the_check_scores_the_val_split(samples, tmp_path, capsys):
    from neuro2text.text.greedy import greedy_tokens
    from neuro2text.text.tokens import TOKENS

    real = np.load(samples / "intracortical/t15_trial.npz")
    read = tuple(greedy_tokens(np.load(samples / "checkpoints/t15/expected_logits.npy"), TOKENS))
    trial = Trial("a", real["features"], 50, phonemes=read * 2, session=str(real["session"]), split="val")
    corpus = write_corpus([trial], tmp_path / "corpus", CorpusInfo.numbered(512))
    main(["import-model", str(samples / "checkpoints/t15"), "--out", str(tmp_path / "m"), "--check", str(corpus.path)])
    assert "PER on 1 trials: 50.0% (published for the released T15 checkpoint: 10.1%)" in capsys.readouterr().out


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["modelWeights", "args"])
def test_code_in_a_checkpoint_is_not_run(samples, tmp_path, name):
    folder = shutil.copytree(samples / "checkpoints/t12", tmp_path / "t12", copy_function=shutil.copyfile)
    with (folder / name).open("wb") as file:
        (pickle.dump if name == "args" else torch.save)({"nUnits": Touch(tmp_path / "ran")}, file)
    with pytest.raises(InputError, match=f"{name}: .* run"):
        import_checkpoint(folder)
    assert not (tmp_path / "ran").exists()
