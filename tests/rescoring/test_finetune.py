import itertools
import json

import pytest

from neuro2text.cli import main
from neuro2text.rescoring.rescorer import Rescorer

WORDS = [("We", "They", "I", "You"), ("went", "walked", "came"), ("home", "to work", "out"), ("again", "later")]
SECRET = "my back hurts"


def finetune(base, folder, *options):
    text, out = folder / "own.txt", folder / "tuned"
    sentences = [" ".join(words) + "." for words in itertools.product(*WORDS)]
    text.write_text("\n".join([*sentences, *["My back hurts!"] * 20]))
    arguments = [text, "--out", out, "--rescorer", base, "--epochs", 6, "--lr", 0.01, *options]
    assert main(["lm", "finetune", *map(str, arguments)]) == 0
    return Rescorer.load(out, "float32"), json.loads((out / "finetuning.json").read_text())


@pytest.mark.parametrize("architecture", ["gpt2", "bloom"])
def test_the_saved_rescorer_has_learned_the_text(tiny, tmp_path, architecture):
    rescorer, summary = finetune(tiny(architecture), tmp_path)
    assert summary["held_out"] == 8 and summary["after"] < summary["before"] / 20
    ordered, shuffled = rescorer.score([["we walked home again", "we home walked again"]])[0]
    assert ordered > shuffled + 3


def test_excluded_sentences_are_not_learned(tiny, tmp_path):
    (tmp_path / "test.txt").write_text(SECRET)
    base = tiny("gpt2")
    leaky, _ = finetune(base, tmp_path)
    clean, summary = finetune(base, tmp_path, "--exclude", tmp_path / "test.txt")
    assert summary["sentences"] + summary["held_out"] == 72
    assert clean.score([[SECRET]])[0] < leaky.score([[SECRET]])[0] - 10


@pytest.mark.parametrize(("text", "cause"), [("Yes.\nyes\nYES!", "two different sentences"), ("\n", "no sentences")])
def test_too_little_text_is_refused(tmp_path, capsys, text, cause):
    (tmp_path / "own.txt").write_text(text)
    assert main(["lm", "finetune", str(tmp_path / "own.txt"), "--out", str(tmp_path / "tuned")]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "tuned").exists()
