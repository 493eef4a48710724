import itertools
import math
import random

import numpy as np
import pytest

from neuro2text import Decoder, InputError, Settings
from neuro2text.decoding import search
from neuro2text.decoding.beam import MISSING_BOUNDARY
from neuro2text.lm.build import build_lm, import_lm, prune_lm
from neuro2text.lm.config import LmConfig
from neuro2text.text.tokens import TOKENS

LEXICON = {"ah": ["a"], "awe": ["a"], "ab": ["a b"], "bee": ["b", "b a"], "baa": ["b a a"], "rare": ["b b"]}


def tiny_lm(folder, seed, order):
    generator = random.Random(seed)
    lines = [" ".join(generator.choices(list(LEXICON)[:-1], k=generator.randint(1, 4))) for _ in range(12)]
    (folder / "text.txt").write_text("\n".join(lines))
    (folder / "lexicon.txt").write_text("".join(f"{w} {sound}\n" for w, sounds in LEXICON.items() for sound in sounds))
    build_lm([folder / "text.txt"], folder / "lm", LmConfig(order=order, lexicon=folder / "lexicon.txt"))
    return folder / "lm"


def readings(said, has_boundary):
    """Every (words, variants used) that spells a collapsed CTC path."""
    if not said:
        yield (), 0
    elif said[0] == "SIL":
        yield from readings(said[1:], has_boundary)
    for word, sounds in LEXICON.items():
        for rank, sound in enumerate(sounds):
            spelling = (*sound.split(), *["SIL"] * has_boundary)
            if said[: len(spelling)] == spelling:
                yield from (
                    ((word, *rest), n + (rank > 0)) for rest, n in readings(said[len(spelling) :], has_boundary)
                )


def brute_force(log_probs, tokens, decoder):
    """Each sentence's best score over every path through the frames."""
    settings, acoustic, best = decoder.settings, {}, {}
    scores = log_probs - settings.blank_penalty * (np.array(tokens) == "<blank>")
    scores -= settings.boundary_penalty * (np.array(tokens) == "SIL")
    for path in itertools.product(range(len(tokens)), repeat=len(log_probs)):
        said = tuple(tokens[token] for token, _ in itertools.groupby(path) if tokens[token] != "<blank>")
        score = scores[range(len(path)), path].sum()
        for ending, cost in [((), 0), *[(("SIL",), MISSING_BOUNDARY)] * ("SIL" in tokens)]:
            acoustic[said + ending] = max(acoustic.get(said + ending, -math.inf), score + cost)
    for said, score in acoustic.items():
        for words, variants in readings(said, "SIL" in tokens):
            total = score - settings.lm_weight * settings.variant_penalty * variants + settings.word_bonus * len(words)
            total += settings.token_bonus * (len(said) - max(said.count("SIL") - len(words), 0))  # not for pauses
            best[words] = max(best.get(words, -math.inf), total)
    known = [" ".join(words) for words in best]
    totals = np.array(list(best.values())) + settings.lm_weight * math.log(10) * decoder.lm.scores(known)
    return {text: total for text, total in zip(known, totals, strict=True) if "rare" not in text}


@pytest.mark.parametrize("seed", range(24))
def test_the_search_equals_brute_force(seed, tmp_path):
    generator = np.random.default_rng(seed)
    tokens = generator.permutation(["<blank>", "a", "b", "SIL"][: 3 + seed % 2]).tolist()
    folder = tiny_lm(tmp_path, seed, order=1 + seed // 2 % 4)
    if seed >= 16:  # pruning leaves n-grams whose shorter forms are gone
        prune_lm(folder, folder, (Decoder.load(folder).lm.lexicon_bytes() + 400) / 1e6)
    weights = dict(
        zip(
            ["lm_weight", "word_bonus", "token_bonus", "blank_penalty", "boundary_penalty", "variant_penalty"],
            generator.uniform(0.2, 2, 6),
            strict=True,
        )
    )
    decoder = Decoder.load(folder, Settings(**weights, unlisted_penalty=None, beam=150, most_active=5000, n_best=8))
    log_probs = np.log(generator.dirichlet([0.4] * len(tokens), 6) + 1e-6).astype(np.float32)
    expected = brute_force(log_probs, tokens, decoder)
    result = decoder.decode(log_probs, tokens)
    assert expected[result.text] == pytest.approx(max(expected.values()), abs=1e-3)
    assert result.candidates[0].text == result.text
    assert len({candidate.text for candidate in result.candidates}) == 8
    found = [candidate.score for candidate in result.candidates]
    assert found == pytest.approx(sorted(expected.values(), reverse=True)[:8], abs=1e-3)
    assert found == pytest.approx([expected[candidate.text] for candidate in result.candidates], abs=1e-3)
    assert result.frames.align(result.ranked.items[0])[0] == pytest.approx(result.candidates[0].acoustic, abs=1e-3)


def test_every_homophone_and_unlisted_word_is_reachable(tmp_path):
    words = [f"word{letter}" for letter in "abcdefghijklmnopqrst"]
    (tmp_path / "lexicon.txt").write_text(
        "".join(f"{word} a\n" for word in words) + "\u00e9t\u00e9 b\n", encoding="utf-8"
    )
    (tmp_path / "text.txt").write_text("\n".join(words))
    build_lm([tmp_path / "text.txt"], tmp_path / "lm", LmConfig(lexicon=tmp_path / "lexicon.txt"))
    decoder, tokens = Decoder.load(tmp_path / "lm"), ["<blank>", "a", "b", "|"]
    assert {one.text for one in decoder.decode(20 * np.eye(4)[[1, 3]] - 20, tokens).candidates} >= set(words)
    assert decoder.decode(20 * np.eye(4)[[2, 3]] - 20, tokens).text == "\u00e9t\u00e9"


def test_streams_batches_and_a_growing_graph_all_give_the_same_result(lm, sentences, spoken, monkeypatch):
    trials = [spoken(sentence, noise=4, seed=seed) for seed, sentence in enumerate(sentences[::4])]
    expected = [Decoder.load(lm).decode(trial).candidates for trial in trials]
    monkeypatch.setattr(search, "GRAPH_ROOM", 2)
    monkeypatch.setattr(search, "NODE_ROOM", 2)
    monkeypatch.setattr(search, "HYPOTHESIS_ROOM", 2)
    monkeypatch.setattr(search, "GRAPH_CACHE_BYTES", 20_000)
    decoder, generator = Decoder.load(lm), np.random.default_rng(0)
    assert [result.candidates for result in decoder.decode_batch(trials, threads=2)] == expected
    streams = [decoder.stream() for _ in trials]
    chunks = [np.split(trial, np.sort(generator.integers(len(trial), size=5))) for trial in trials]
    for step in range(6):  # interleaved, and with some empty chunks
        for stream, parts in zip(streams, chunks, strict=True):
            stream.push(parts[step])
    assert [stream.finish().text for stream in streams] == [candidates[0].text for candidates in expected]


def test_a_stream_shows_finished_words_and_survives_a_bad_chunk(lm, spoken):
    stream, trial = Decoder.load(lm).stream(), spoken("we need two books")
    assert stream.push(trial[:14]) == "we need"
    with pytest.raises(InputError, match="NaN"):
        stream.push(trial[14:16] * np.nan)
    stream.push(trial[14:])
    assert stream.finish().text == "we need two books"


def test_words_have_their_frames(lm, spoken):
    words = Decoder.load(lm).decode(spoken("we need two books")).words
    assert [(word.text, word.start, word.end) for word in words] == [
        ("we", 0, 3),
        ("need", 6, 11),
        ("two", 14, 17),
        ("books", 20, 27),
    ]


def test_tokens_are_matched_by_name(lm, spoken):
    order = np.random.default_rng(0).permutation(len(TOKENS))
    names = [{"<blank>": "BLANK", "SIL": " | "}.get(TOKENS[index], TOKENS[index].lower()) for index in order]
    assert Decoder.load(lm).decode(spoken("i like my glasses")[:, order], names).text == "i like my glasses"


def test_edge_inputs_decode(lm, spoken):
    decoder, trial = Decoder.load(lm, Settings(beam=3)), spoken("i like my glasses")
    assert decoder.decode(trial[:0]).text == ""
    assert decoder.decode(trial[:0]).words == []
    assert decoder.decode(trial[:-7]).text == "i like my glasses"  # cut off inside the last word
    assert decoder.decode(np.where(trial > -1, 0, -np.inf)).text == "i like my glasses"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (np.transpose, "shape"),
        (np.exp, "probabilities"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: x + 1e30, "far above zero"),
        (lambda x: x.repeat(4000, 0), "limit"),
    ],
)
def test_bad_posteriors_name_the_cause(lm, spoken, spoil, cause):
    with pytest.raises(InputError, match=cause):
        Decoder.load(lm).decode(spoil(spoken("we need two books")))


def test_hotwords_need_no_rebuild(lm, spoken):
    hotwords = ("Siobhan\tSH AH V AO N", "Doctor Brambleton", "kefir, k ah0 f ih1 r")
    decoder = Decoder.load(lm, Settings(hotwords=hotwords))
    assert (
        decoder.decode(spoken(["AY", "SIL", "S", "IY", "SIL", "SH", "AH", "V", "AO", "N", "SIL"])).text
        == "i see siobhan"
    )
    assert decoder.decode(spoken(["K", "AH", "F", "IH", "R", "SIL"])).text == "kefir"
    assert [word.text for word in decoder.decode(spoken("we need doctor brambleton")).words][2:] == [
        "doctor",
        "brambleton",
    ]
    assert decoder.decode(spoken("we need two books", noise=2)).text == "we need two books"
    with pytest.raises(InputError, match="'QQ' is not one of"):
        Decoder.load(lm, Settings(hotwords=("name\tN QQ",))).decode(spoken("we"))


@pytest.mark.parametrize("name", ["small.probing.bin", "small.trie.bin"])
def test_kenlm_binaries_decode_as_their_arpa_does(samples, tmp_path, spoken, name):
    pytest.importorskip("kenlm")
    import_lm(samples / "ngram" / name, tmp_path / "binary", LmConfig())
    settings = Settings(beam=25, most_active=5000, hotwords=("zebra",))
    binary = Decoder.load(tmp_path / "binary", settings)
    (tmp_path / "words.txt").write_text(" ".join(binary.lm.words[3:]))
    import_lm(samples / "ngram/small.arpa", tmp_path / "arpa", LmConfig(vocabulary=tmp_path / "words.txt"))
    arpa = Decoder.load(tmp_path / "arpa", settings)
    for seed, sentence in enumerate(
        ["she is my best friend", "why do you say that", "check the news today", "my zebra"]
    ):
        ours, theirs = (decoder.decode(spoken(sentence, 2.5, seed)).candidates[0] for decoder in (arpa, binary))
        assert (theirs.text, theirs.ngram, theirs.score) == (
            ours.text,
            pytest.approx(ours.ngram),
            pytest.approx(ours.score, abs=1e-3),
        )


def test_a_token_set_wider_than_a_machine_word(tmp_path):
    generator, tokens = random.Random(0), ["<blank>", *(f"p{number}" for number in range(300))]
    lexicon = {f"w{number}": generator.sample(tokens[1:], 3) for number in range(400)}
    (tmp_path / "lexicon.txt").write_text("".join(f"{word} {' '.join(sound)}\n" for word, sound in lexicon.items()))
    (tmp_path / "text.txt").write_text("\n".join(" ".join(generator.choices(list(lexicon), k=5)) for _ in range(300)))
    build_lm([tmp_path / "text.txt"], tmp_path / "lm", LmConfig(lexicon=tmp_path / "lexicon.txt"))
    path = [step for sound in lexicon.values() for token in sound for step in (tokens.index(token), 0)]
    assert Decoder.load(tmp_path / "lm").decode(20 * np.eye(301)[path] - 20, tokens).text.split() == list(lexicon)


def test_any_scores_and_settings_give_a_sentence(lm):
    generator, decoder = np.random.default_rng(0), Decoder.load(lm)
    for _ in range(300):
        weights = dict(
            zip(["word_bonus", "token_bonus", "blank_penalty"], generator.normal(0, 10, 3).clip(-50, 50), strict=True)
        )
        effort = {"beam": generator.choice([0.1, 3, 200]), "most_active": generator.choice([1, 5, 300])}
        log_probs = -generator.exponential(10 ** generator.uniform(-3, 5), (generator.integers(12), len(TOKENS)))
        log_probs[generator.random(log_probs.shape) < generator.random() ** 4] = -np.inf
        log_probs += generator.choice([0, 900, -1e-3])
        result = decoder.with_settings(**weights, **effort, lm_weight=generator.choice([0, 1, 20])).decode(log_probs)
        assert result.candidates[0].text == result.text
        assert all(0 <= word.confidence <= 1 for word in result.words)


def test_every_word_of_a_trial_far_longer_than_the_alignments_band_gets_its_own_frames(lm, spoken, sentences):
    words = " ".join(sentences * 2).split()
    pieces = [spoken(word, noise=1, seed=seed) for seed, word in enumerate(words)]
    result = Decoder.load(lm).decode(np.concatenate(pieces))
    assert [word.text for word in result.words] == words
    assert [word.start for word in result.words] == np.cumsum([0, *map(len, pieces[:-1])]).tolist()
