import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from neuro2text import Decoder, InputError
from neuro2text.decoding.confidence import kept_words
from neuro2text.decoding.confusions import Confusions
from neuro2text.decoding.transcribe import decode_all, transcribe
from neuro2text.decoding.tuning import tune
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.scoring.error_budget import error_budget
from neuro2text.text.error_rates import word_errors
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import PHONES, TOKENS


def wer(utterances, decoder):
    return word_errors(
        [item.sentence for item in utterances], [row["text"] for row in transcribe(utterances, decoder)]
    ).rate


def halves(kind, items):
    return Utterances("dev", kind, items[::2]), Utterances("test", kind, items[1::2])


def fake_rescorer(score):
    return SimpleNamespace(
        score=lambda lists, contexts: [np.array([score(text) for text in texts], float) for texts in lists],
        model=SimpleNamespace(name_or_path="fake"),
    )


@pytest.mark.parametrize("rough_trials", [500, 8])
def test_tuning_finds_a_planted_blank_bias(lm, sentences, spoken, rough_trials, monkeypatch):
    monkeypatch.setattr("neuro2text.decoding.search_tuning.ROUGH_TRIALS", rough_trials)
    bias = 11 * (np.arange(len(TOKENS)) == 0)
    items = [Utterance(str(i), spoken(text, 2.5, i) + bias, sentence=text) for i, text in enumerate(sentences)]
    development, test = halves("posteriors", items)
    settings = tune(development, lm)
    assert settings.blank_penalty + settings.token_bonus > 4
    assert wer(test, Decoder.load(lm, settings)) < wer(test, Decoder.load(lm)) / 3


def test_one_sentence_can_be_tuned_on_and_references_without_words_cannot(lm):
    said = [english().phonemes("we need water")]
    assert tune(
        Utterances("dev", "phonemes", [Utterance("0", recognised=said, sentence="we need water")]), lm
    ).confusions
    with pytest.raises(InputError, match="dev: there are no words"):
        tune(Utterances("dev", "phonemes", [Utterance("0", recognised=said, sentence="?")]), lm)


def test_confusions_recover_planted_rates():
    generator = np.random.default_rng(0)
    counts = {phone: {phone: 1e5} for phone in TOKENS[1:]} | {"": {"": 1e5, "AH": 3e3}}
    counts |= {"K": {"K": 6e4, "M": 4e4}, "S": {"S": 7e4, "": 3e4}}
    planted, trues = Confusions(counts), [generator.choice(PHONES, 30).tolist() for _ in range(600)]
    learned = Confusions.learn((true, planted.corrupt(true, generator)) for true in trues)
    np.testing.assert_allclose(learned.probs, planted.probs, atol=0.06)
    np.testing.assert_allclose(learned.probs.sum(axis=1), 1)


def test_a_recognisers_own_confusions_are_learned_and_undone(lm, sentences):
    swap = {"W": "S", "S": "L", "L": "N", "N": "W", "IY": "AY", "AY": "UW", "UW": "IY"}
    items = [
        Utterance(
            str(i), recognised=[tuple(swap.get(phone, phone) for phone in english().phonemes(text))], sentence=text
        )
        for i, text in enumerate(sentences)
    ]
    development, test = halves("phonemes", items)
    assert wer(test, Decoder.load(lm)) > 10
    assert wer(test, Decoder.load(lm, tune(development, lm))) == 0


def test_word_voting_finds_a_sentence_that_no_decoder_gave(lm):
    texts = [
        "you need two books",
        "We see two books.",
        "we need two looks",
        "we need two looks",
        "we need the two books",
    ]
    utterances = Utterances("lists", "candidates", [Utterance("0", texts=texts)])
    assert transcribe(utterances, Decoder.load(lm))[0]["text"] == "we need two books"


def test_phonemes_decide_a_split_vote(lm):
    heard = [english().phonemes("we bring two books")] * 2
    for texts in (["we see two books", "we bring two books"], ["we bring two books", "we see two books"]):
        utterances = Utterances("lists", "candidates", [Utterance("0", texts=texts, recognised=heard)])
        assert transcribe(utterances, Decoder.load(lm))[0]["text"] == "we bring two books"


@pytest.mark.parametrize("helps", [True, False])
def test_a_rescorer_gets_weight_only_if_it_helps(sentences, helps):
    items = []
    for index, text in enumerate(sentences):
        texts = [text, text + "x"]
        items.append(Utterance(str(index), texts=texts[::-1] if index % 5 == 0 and helps else texts, sentence=text))
    development, test = halves("candidates", items)
    rescorer = fake_rescorer(lambda text: -20 * ("x" in text) if helps else zlib.crc32(text.encode()) % 100)
    settings = tune(development, None, rescorer)
    assert (settings.rescoring.weights.rescorer > 0) == helps
    assert wer(test, Decoder(None, settings, rescorer)) == 0


def test_confidence_is_calibrated_on_unseen_trials(lm, sentences, spoken):
    items = [Utterance(str(i), spoken(text, 6.5, i), sentence=text) for i, text in enumerate(sentences * 3)]
    development, test = halves("posteriors", items)
    rows = transcribe(test, Decoder.load(lm, tune(development, lm)))
    sure = np.array([word["confidence"] for row in rows for word in row["words"]])
    right = np.concatenate(
        [kept_words(row["text"].split(), item.sentence.split()) for row, item in zip(rows, test, strict=True)]
    )
    trial = np.repeat(range(len(rows)), [len(row["words"]) for row in rows])
    for group in (sure < 0.8, sure >= 0.8):
        excess = np.bincount(trial, (sure - right) * group)  # by trial, because a sentence's errors come together
        assert abs(excess.sum()) < 3 * np.linalg.norm(excess)
    assert right[sure < 0.8].mean() < 0.7 < 0.9 < right[sure >= 0.8].mean()


def test_the_error_budget_names_planted_causes(lm, spoken):
    misleading = spoken("we bring two books")
    misleading[6, TOKENS.index("S")] = 3  # the wrong word leads for one frame
    items = [
        Utterance("oov", spoken("we need two books"), sentence="we need two brooks"),
        Utterance("model", spoken("we need two books"), sentence="they like two books"),
        Utterance("search", misleading, sentence="we bring two books"),
    ]
    narrow = Decoder.load(lm).with_settings(beam=0.5)
    utterances = Utterances("trials", "posteriors", items)
    budget = error_budget(utterances, decode_all(utterances, narrow), narrow.weights)
    assert (budget["out_of_vocabulary"], budget["model"]) == pytest.approx((100 / 12, 200 / 12), abs=0.01)
    assert budget["search"] > 0
    assert error_budget(utterances, decode_all(utterances, wide := Decoder.load(lm)), wide.weights)["search"] == 0
