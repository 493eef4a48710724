"""The decoders that ours is timed against: a Kaldi WFST, as the T12 and T15 labs use, and Flashlight with KenLM.

Both take the same weights as ours: an LM weight on natural logarithms, a word bonus and a blank penalty.
"""

import math
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from neuro2text.text.lexicon import english_lexicon
from neuro2text.text.tokens import SIL, TOKENS

BOUNDARY = TOKENS.index(SIL)


def shared_lexicon(arpa: Path) -> dict[str, list[tuple[int, ...]]]:
    """CMUdict's words that the model lists, as token numbers with SIL last."""
    words = []
    with arpa.open(encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("\\2-grams"):
                break
            words += line.split()[1:2]
    known = english_lexicon()
    return {word: [(*map(TOKENS.index, sound), BOUNDARY) for sound in known[word]] for word in words if word in known}


def _shifted(log_probs: np.ndarray, blank_penalty: float, boundary_bonus: float) -> np.ndarray:
    shift = np.zeros(len(TOKENS), np.float32)
    shift[0], shift[BOUNDARY] = -blank_penalty, boundary_bonus
    return log_probs + shift


class Flashlight:
    EFFORTS = ((20, 12, 10), (50, 15, 15), (100, 15, 20), (250, 20, 41))  # beam, threshold, tokens a frame

    def __init__(self, arpa: Path) -> None:
        from flashlight.lib.text import decoder, dictionary
        from flashlight.lib.text.decoder.kenlm import KenLM

        self.api, lexicon = decoder, shared_lexicon(arpa)
        self.words = dictionary.create_word_dict({word: [["x"]] for word in [*lexicon, "<unk>"]})
        self.lm, self.trie = KenLM(str(arpa), self.words), decoder.Trie(len(TOKENS), BOUNDARY)
        start = self.lm.start(False)
        scored = [(self.lm.score(start, self.words.get_index(word))[1], word) for word in lexicon]
        for score, word in sorted(scored, reverse=True):  # it keeps six homophones, so the likeliest go first
            for sound in lexicon[word]:
                self.trie.insert(list(sound), self.words.get_index(word), score)
        self.trie.smear(decoder.SmearingMode.MAX)

    def prepare(self, trials, lm_weight, word_bonus, blank_penalty, token_bonus=0, boundary_penalty=0):
        assert not token_bonus
        self.weights = lm_weight * math.log(10), word_bonus
        return [_shifted(trial, blank_penalty, -boundary_penalty) for trial in trials]

    def decode(self, trials, beam, threshold, tokens):
        api = self.api
        options = api.LexiconDecoderOptions(
            beam, tokens, threshold, *self.weights, -np.inf, 0.0, True, api.CriterionType.CTC
        )
        search = api.LexiconDecoder(options, self.trie, self.lm, BOUNDARY, 0, self.words.get_index("<unk>"), [], False)
        paths = [search.decode(trial.ctypes.data, *trial.shape)[0] for trial in trials]
        return [" ".join(self.words.get_entry(word) for word in path.words if word >= 0) for path in paths]


class Wfst:
    EFFORTS = ((8, 25), (10, 50), (13, 100), (16, 200), (18, 500), (20, 2000))  # beam, most active states
    BACKOFF = len(TOKENS) + 1  # labels are token + 1, and the disambiguation symbols follow

    def __init__(self, arpa: Path, graph: Path, word_cost=-2.0, token_cost=0.0, variant_cost=0.0) -> None:
        """The costs are compiled in, in units of the LM's score. Other word bonuses act through SIL."""
        import kaldifst

        self.word_cost, self.token_cost, self.variant_cost = word_cost, token_cost, variant_cost
        self.fst, lexicon = kaldifst, shared_lexicon(arpa)
        self.words = ["<eps>", *lexicon, "#0", "<s>", "</s>"]
        if not graph.exists():
            with tempfile.TemporaryDirectory(dir=graph.parent) as work:
                self._compile(arpa, lexicon, Path(work))
                Path(work, "TLG.fst").rename(graph)
        self.graph = kaldifst.StdConstFst.read(str(graph))

    def _compile(self, arpa, lexicon, work):
        import kaldilm

        fst, ids = self.fst, {word: index for index, word in enumerate(self.words)}
        (work / "words.txt").write_text("".join(f"{word} {index}\n" for word, index in ids.items()), encoding="utf-8")
        kaldilm.arpa2fst(
            str(arpa), str(work / "G.fst"), disambig_symbol="#0", read_symbol_table=str(work / "words.txt")
        )
        grammar = fst.StdVectorFst.read(str(work / "G.fst"))
        homophones = Counter(sound for sounds in lexicon.values() for sound in sounds)
        fst.arcsort(grammar, sort_type="ilabel")
        graph = fst.compose(self._lexicon_fst(lexicon, ids, homophones), grammar)
        del grammar
        fst.determinize_star(graph, use_log=True)
        fst.minimize_encoded(graph)
        fst.arcsort(graph, sort_type="ilabel")
        graph = fst.compose(self._ctc_fst(max(homophones.values())), graph)
        fst.StdConstFst(graph).write(str(work / "TLG.fst"))

    def _lexicon_fst(self, lexicon, ids, homophones):
        words, arc, seen = self.fst.StdVectorFst(), self.fst.StdArc, Counter()
        words.start = words.add_state()
        words.set_final(0, 0)
        words.add_arc(0, arc(self.BACKOFF, ids["#0"], 0, 0))
        for word, sounds in lexicon.items():
            for rank, sound in enumerate(sounds):
                seen[sound] += 1
                labels = [token + 1 for token in sound] + [self.BACKOFF + seen[sound]] * (homophones[sound] > 1)
                state, output, cost = 0, ids[word], self.word_cost + self.variant_cost * (rank > 0)
                for position, label in enumerate(labels, 1):
                    following = 0 if position == len(labels) else words.add_state()
                    words.add_arc(state, arc(label, output, cost, following))
                    state, output, cost = following, 0, 0
        self.fst.arcsort(words, sort_type="olabel")
        return words

    def _ctc_fst(self, most_homophones):
        ctc, arc = self.fst.StdVectorFst(), self.fst.StdArc
        for _ in TOKENS:
            ctc.set_final(ctc.add_state(), 0)
        ctc.start = 0
        for last in range(len(TOKENS)):
            for token in range(len(TOKENS)):
                is_new = token not in (0, last)
                ctc.add_arc(last, arc(token + 1, (token + 1) * is_new, self.token_cost * is_new, token))
            for symbol in range(self.BACKOFF, self.BACKOFF + most_homophones + 1):
                ctc.add_arc(last, arc(0, symbol, 0, last))
        self.fst.arcsort(ctc, sort_type="olabel")
        return ctc

    def prepare(self, trials, lm_weight, word_bonus, blank_penalty, token_bonus=0, boundary_penalty=0):
        assert not token_bonus
        bonus = word_bonus + self.word_cost * lm_weight - boundary_penalty
        return [_shifted(trial, blank_penalty, bonus) / np.float32(lm_weight) for trial in trials]

    def decode(self, trials, beam, most_active):
        import kaldi_decoder as kaldi

        options = kaldi.FasterDecoderOptions(beam=beam, max_active=most_active)
        search, texts = kaldi.FasterDecoder(self.graph, options), []
        for trial in trials:
            search.decode(kaldi.DecodableCtc(trial))
            words = [self.words[word] for word in self.fst.get_linear_symbol_sequence(search.get_best_path()[1])[2]]
            texts.append(" ".join(word for word in words if word != "#0"))
        return texts
