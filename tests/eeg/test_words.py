import json

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from neuro2text.cli import main
from neuro2text.eeg import words
from neuro2text.eeg.config import WordsConfig
from neuro2text.eeg.phonology import category_labels
from neuro2text.io.tables import read_jsonl

WORDS = ["me", "no", "tea", "$two_{"]


def word_rows(condition, strength):
    order = np.random.default_rng(0).permuted(np.tile(np.arange(16) % 4, (3, 1)), axis=1)
    return [
        {"text": WORDS[word], "block": str(run), "condition": condition, "tone": (11, strength * np.eye(4)[word])}
        for run, labels in enumerate(order)
        for word in labels
    ]


def test_the_command_finds_words_only_where_they_were_planted(toy_corpus, tmp_path, capsys):
    corpus, out = toy_corpus(word_rows("imagined", 3) + word_rows("fixation", 0)), tmp_path / "out"
    assert main(["eeg", "words", str(corpus.path), "--out", str(out)]) == 0
    scores = json.loads((out / "results.json").read_text())["scores"]
    assert {(each["condition"], each["name"]): each["verdict"] for each in scores} == {
        (condition, name): verdict
        for condition, verdict in (("imagined", "above chance"), ("fixation", "not above chance"))
        for name in ("word or phoneme", "nasal", "/iy/")
    }
    saved = read_jsonl(out / "predictions.jsonl")
    for each in scores:
        rows = [row for row in saved if (row["name"], row["condition"]) == (each["name"], each["condition"])]
        for key, column in (("value", "predicted"), ("noise", "predicted_from_noise")):
            truth, guesses = ([row[name] for row in rows] for name in ("truth", column))
            assert each[key] == pytest.approx(100 * balanced_accuracy_score(truth, guesses))
    assert "not above chance" in capsys.readouterr().out
    assert (out / "report.html").read_text().count("<img") == 2


def test_letter_case_and_full_stops_do_not_make_new_classes(toy_corpus):
    rows = word_rows("imagined", 0.7)
    typed = [
        row | {"text": row["text"].upper() + ".", "condition": "Imagined"} if place > 16 and place % 2 else row
        for place, row in enumerate(rows)
    ]
    config = WordsConfig(conditions=("IMAGINED",), categories=False)
    clean, untidy = (words.analyse(corpus, config, corpus.path.parent) for corpus in map(toy_corpus, (rows, typed)))
    assert untidy == clean


def test_test_trials_do_not_change_each_others_predictions(toy_corpus):
    rows = [row | {"split": "test" if row["block"] == "2" else "train"} for row in word_rows("", 0.7)]
    changed = rows[:40] + [row | {"text": "me", "gain": 50} for row in rows[40:]]
    first, second = (
        [row["predicted"] for row in words.predict("", toy_corpus(each), WordsConfig(categories=False))[0].rows()]
        for each in (rows, changed)
    )
    assert first[:8] == second[:8]


def test_one_stretch_a_word_is_not_above_chance(toy_corpus, tmp_path):
    rows = [{"text": WORDS[trial // 15], "gain": 1.1**trial} for trial in range(60)]
    results = words.analyse(toy_corpus(rows), WordsConfig(categories=False), tmp_path / "out")
    assert results["scores"][0]["verdict"] == "not above chance"
    assert "single stretch" in words.sections(results, tmp_path)[0].blocks[0].text


def test_categories_divide_karaones_prompts_as_published():
    prompts = ["IY", "UW", "P IY", "T IY", "D IY", "M", "N", "P AE T", "P AA T", "N UW", "N AO"]
    found = category_labels([prompt.split() for prompt in prompts])
    assert {name: found[name].nonzero()[0].tolist() for name in ("nasal", "bilabial", "/iy/", "/uw/")} == {
        "nasal": [5, 6, 9, 10],
        "bilabial": [2, 5, 7, 8],
        "/iy/": [0, 2, 3, 4],
        "/uw/": [1, 9],
    }
    assert found["consonant"].tolist() == [0, 0] + [1] * 9


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["words"], "needs a closed set"),
        (["speaker"], "two or more subjects"),
        (["speech"], "the conditions are speech"),
        (["train-detector"], "the conditions are speech"),
        (["words", "--subject", "ann"], "no subject 'ann'"),
        (["words", "--set", "conditions=[overt]"], "no condition 'overt'"),
        (["contrasts", "--set", "channels=[Cz]"], "set channels"),
        (["contrasts", "--set", "bands=[[9,4]]"], "lower edge first"),
    ],
)
def test_what_a_corpus_does_not_allow_is_refused_in_one_line(toy_corpus, tmp_path, capsys, arguments, cause):
    corpus = toy_corpus([{"text": f"sentence {number}"} for number in range(6)])
    assert main(["eeg", arguments[0], str(corpus.path), "--out", str(tmp_path / "out"), *arguments[1:]]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == [corpus.path]
