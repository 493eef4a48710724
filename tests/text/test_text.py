import random

import numpy as np
import pytest

from neuro2text.errors import InputError
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.guess import Guesser
from neuro2text.text.lexicon import english_lexicon, format_lexicon, parse_lexicon
from neuro2text.text.normalise import normalise
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import PHONES


@pytest.mark.parametrize(
    ("typed", "rule", "expected"),
    [
        ("I don\u2019t know\u2014do YOU?", "english", "i don't know do you"),
        ("Caf\u00e9 at 21, in 1999, for $5", "english", "cafe at twenty one in nineteen ninety nine for five dollars"),
        ("He said 'stop it' -- the boys' e-mail", "english", "he said stop it the boys' e-mail"),
        ("9:30, 10:05 or 12:00", "english", "nine thirty ten oh five or twelve o'clock"),
        ("S\u00f8ren\u2032s well\u2011known \u0153uvre", "english", "soren's well-known oeuvre"),
        ("Gr\u00fc\u00dfe, 21!", "any-language", "gr\u00fc\u00dfe 21"),
        ("Then he -- 3 time-outs.", "t12", "then he time-outs"),
        ("well- it 's so", "t15", "well it's so"),
    ],
)
def test_normalise(typed, rule, expected):
    assert normalise(typed, rule) == expected
    assert normalise(expected, rule) == expected


def test_a_blank_keeps_equal_tokens_apart():
    assert greedy_tokens(np.eye(3)[[1, 1, 0, 1, 2, 2]], ["<blank>", "A", "B"]) == ["A", "A", "B"]


def test_lexicon_layouts_give_the_same_lexicon():
    generator = random.Random(0)
    for _ in range(30):
        sounds = list(dict.fromkeys(tuple(generator.choices(PHONES, k=generator.randint(2, 5))) for _ in range(6)))
        lexicon = {"it's": sounds[:2], "well-known": sounds[2:3], "zebra": sounds[3:]}
        rows = [(word, rank, sound) for word, variants in lexicon.items() for rank, sound in enumerate(variants)]
        cmudict = [f"{w.upper()}{f'({rank})' if rank else ''}  {'1 '.join(s)} # note" for w, rank, s in rows]
        sheet = ["My words", "Word;Phonemes", *(f'{word};"{" ".join(sound).lower()}"' for word, _, sound in rows), ";"]
        kaldi = [f"{word} 0.5 {' '.join(sound)} |" for word, _, sound in rows]
        titled = ["Study lexicon", *format_lexicon(lexicon).replace("'", "\u2019").split("\n")]
        swapped = [
            f"{' '.join(sound)}{separator}{word}" for separator in generator.choice("\t, ") for word, _, sound in rows
        ]
        noted = ["sep=,", "Notes,Pronunciation,Word", *(f'"a, b",{" ".join(sound)},{word}' for word, _, sound in rows)]
        spread = ["word,phones,,", *(",".join([word, *sound]) for word, _, sound in rows)]
        for lines in (format_lexicon(lexicon).split("\n"), cmudict, sheet, kaldi, titled, swapped, noted, spread):
            assert parse_lexicon(lines, "lexicon") == lexicon


def test_a_lexicon_in_other_phones_is_read_either_way_round():
    lexicon = {
        "d\u00eda": [("d", "i", "a")],
        "noche": [("n", "o", "t\u0283", "e")],
        "cielo": [("s", "j", "e", "l", "o")],
    }
    assert parse_lexicon(["di\u0301a\td i a", "noche\tn o t\u0283 e", "cielo\ts j e l o"], "lexicon") == lexicon
    assert parse_lexicon([f"{' '.join(sounds[0])};{word}" for word, sounds in lexicon.items()], "lexicon") == lexicon


def test_any_text_gives_an_error_or_a_lexicon_without_empty_entries():
    generator = random.Random(0)
    pieces = ["cat", "it's", "word", "phones", "K", "AE1", "T", "SIL", "0.5", "(2)", *'  \t\t\n\n,;"#|\u00e9']
    parsed = 0
    for _ in range(1500):
        lines = "".join(piece + " " * generator.randint(0, 1) for piece in generator.choices(pieces, k=12)).split("\n")
        try:
            lexicon = parse_lexicon(["dog D AO G", "fish F IH SH", "bird B ER D", *lines], "lexicon")
        except InputError:
            continue
        parsed += 1
        assert all(word and all(sounds) for word, sounds in lexicon.items())
        assert len(format_lexicon(lexicon).splitlines()) == sum(map(len, lexicon.values()))
    assert parsed > 100


def test_a_word_without_phones_is_named():
    with pytest.raises(InputError, match="line 2: 'dog'"):
        parse_lexicon(["cat K AE T", "dog"], "lexicon")


def test_a_column_of_notes_is_not_taken_for_phones():
    with pytest.raises(InputError, match="'dog' is followed by 'checked'"):
        parse_lexicon(["cat K AE T", "dog D AO G,checked"], "lexicon")


def test_guesses_match_most_held_out_cmudict_words():
    lexicon = english_lexicon()
    held_out = set(random.Random(0).sample([word for word in lexicon if word.isalpha()], 500))
    guesser = Guesser({word: sounds for word, sounds in lexicon.items() if word not in held_out})
    words = sorted(held_out)
    assert np.mean([guess in lexicon[word] for word, guess in zip(words, guesser.guess(words), strict=True)]) > 0.65


def test_guesses_follow_any_lexicon():
    lexicon = {word: [tuple(word.upper())] for word in ["d\u00eda", "sol", "sal", "mar", "los", "r\u00edo"]}
    assert Guesser(lexicon).guess(["ramos", "xyz"]) == [tuple("RAMOS"), ()]


def test_labels_match_the_release():
    assert " ".join(english().phonemes("Bring it closer.")) == "B R IH NG SIL IH T SIL K L OW S ER SIL"
    assert " ".join(english().phonemes("cat-dog")) == "K AE T D AO G SIL"
