import gzip
import math
import random
from collections import Counter

import numpy as np
import pytest

from neuro2text.cli import main
from neuro2text.errors import InputError
from neuro2text.ngram import estimate as estimator
from neuro2text.ngram.arpa import read_arpa, write_arpa
from neuro2text.ngram.model import END, SPECIAL_WORDS, START, score_words
from neuro2text.ngram.prune import prune

WORDS = [*SPECIAL_WORDS, *"abcdefgh"]


def random_sentences(seed, count):
    generator = random.Random(seed)
    ids = range(3, len(WORDS))
    return [generator.choices(ids, [1 / i**2 for i in ids], k=generator.randint(1, 7)) for _ in range(count)]


def estimated(sentences, order):
    text = np.array([word for sentence in sentences for word in (START, *sentence, END)], np.int32)
    return estimator.estimate(text, len(WORDS), order)


def score(ngram, sentence):
    return score_words(ngram, np.array([*sentence, END], np.int32))


def arpa_table(text):
    rows = [line.split("\t") for line in text.splitlines() if "\t" in line]
    return {tuple(row[1].split()): (float(row[0]), float(row[2]) if row[2:] else 0.0) for row in rows}


def table_score(table, history, word):
    if (*history, word) in table:
        return table[*history, word][0]
    return table.get(history, (0, 0))[1] + table_score(table, history[1:], word)


def textbook_kneser_ney(sentences, order, history, word):
    padded = [(START, *sentence, END) for sentence in sentences]
    raw = Counter(s[i : i + n] for s in padded for n in range(1, order + 1) for i in range(len(s) - n + 1))
    before = Counter(gram[1:] for gram in raw)
    counts = {g: c if len(g) == order or g[0] == START else before[g] for g, c in raw.items() if g != (START,)}
    probability = 1 / (len(WORDS) - 1)
    for length in range(min(order - 1, len(history)) + 1):
        context = history[len(history) - length :]
        n = Counter(count for gram, count in counts.items() if len(gram) == length + 1)
        discounts = [0, 0.5, 1, 1.5]
        if n[1] and n[2] and n[3]:
            fitted = [k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k] for k in (1, 2, 3)]
            discounts = [0, *fitted] if min(fitted) > 0 else discounts
        after = {gram[-1]: count for gram, count in counts.items() if gram[:-1] == context}
        if after:
            spare, own = sum(discounts[min(count, 3)] for count in after.values()), after.get(word, 0)
            probability = (own - discounts[min(own, 3)] + spare * probability) / sum(after.values())
    return math.log10(probability)


@pytest.mark.parametrize(("order", "count"), [(1, 30), (2, 1), (3, 80), (5, 80), (12, 3)])
def test_estimates_equal_the_textbook_formula(order, count, monkeypatch):
    monkeypatch.setattr(estimator, "CHUNK", 50)  # several ranges of first words
    sentences = random_sentences(order, count)
    ngram = estimated(sentences, order)
    for sentence in random_sentences(99, 4) + sentences[:2]:
        padded = (START, *sentence, END)
        expected = [textbook_kneser_ney(sentences, order, padded[:i], padded[i]) for i in range(1, len(padded))]
        np.testing.assert_allclose(score(ngram, sentence), expected, atol=1e-5)


def test_build_matches_lmplz(samples, tmp_path):
    assert main(["lm", "build", str(samples / "ngram/small.txt"), "--order", "3", "--out", str(tmp_path / "lm")]) == 0
    assert main(["lm", "export", str(tmp_path / "lm"), "--out", str(tmp_path / "lm.arpa.gz")]) == 0
    ours = arpa_table(gzip.decompress((tmp_path / "lm.arpa.gz").read_bytes()).decode())
    theirs = arpa_table((samples / "ngram/small.arpa").read_text())
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[key] for key in theirs], list(theirs.values()), atol=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_any_pruned_and_shuffled_arpa_scores_by_the_back_off_rule(seed, tmp_path):
    generator, order = random.Random(seed), 1 + seed % 5
    write_arpa(WORDS, estimated(random_sentences(seed, 60), order), tmp_path / "full.arpa")
    table = arpa_table((tmp_path / "full.arpa").read_text())
    table = {gram: values for gram, values in table.items() if len(gram) == 1 or generator.random() < 0.6}
    lines = ["A title", "\\data\\", *(f"ngram {n} = {sum(len(g) == n for g in table)}" for n in range(1, order + 1))]
    for n in range(1, order + 1):
        grams = generator.sample(listed := [gram for gram in table if len(gram) == n], len(listed))
        lines += ["", f"\\{n}-grams:", *(f"{table[g][0]} {' '.join(g)}  {table[g][1] or ''}" for g in grams)]
    (tmp_path / "pruned.arpa").write_bytes("\r\n".join([*lines, "\\end\\"]).encode())
    words, ngram = read_arpa(tmp_path / "pruned.arpa")
    for sentence in random_sentences(seed + 50, 30):
        padded = ("<s>", *(WORDS[word] for word in sentence), "</s>")
        expected = [table_score(table, padded[:i], padded[i]) for i in range(1, len(padded))]
        np.testing.assert_allclose(score(ngram, [words.index(word) for word in padded[1:-1]]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: text.index("\n", len(text) // 2)], "announces"),
        (lambda text: text.replace("\\end\\", ""), "stops before"),
        (lambda text: text.replace("\ta a\n", "\ta z\n"), "'z' is in a 2-gram"),
        (lambda text: text.replace("\ta a\n", "\ta b\n"), "listed twice"),
        (lambda text: text.replace("\n-", "\n", 1), "does not hold log probabilities"),
        (lambda text: "just some text", "no .data"),
    ],
)
def test_a_damaged_arpa_names_the_cause(damage, cause, tmp_path):
    write_arpa(WORDS, estimated(random_sentences(0, 60), 2), path := tmp_path / "lm.arpa")
    path.write_text(damage(path.read_text()))
    with pytest.raises(InputError, match=cause):
        read_arpa(path)


@pytest.mark.parametrize("budget", [260, 1500, 6000])
def test_a_pruned_model_fits_its_budget_and_sums_to_one(budget):
    full = estimated(random_sentences(0, 500), 4)
    pruned = prune(full, budget)
    assert budget * 0.55 < sum(array.nbytes for array in pruned) <= budget
    for history in random_sentences(1, 10):
        following = [score(pruned, [*history, word])[-2] for word in range(len(WORDS)) if word != START]
        assert np.power(10, following).sum() == pytest.approx(1, abs=1e-4)
