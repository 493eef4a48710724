"""Cross-validated word error rates on real decoder output: recognised phonemes, ten models, and ranked lists.

python scripts/benchmark_accuracy.py LM SAMPLES [--rescorer NAME] [--scores FILE.json]
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np

from neuro2text import Decoder
from neuro2text.decoding.inputs import read_input
from neuro2text.decoding.transcribe import decode_all, n_best_rows, output_rows, suited
from neuro2text.decoding.tuning import tune
from neuro2text.decoding.utterances import folds
from neuro2text.rescoring.options import DEFAULT_RESCORER
from neuro2text.rescoring.rescorer import Rescorer
from neuro2text.scoring.error_budget import error_budget
from neuro2text.scoring.summary import compare, summarise

FILES = ("t15_recognized.tsv", "t12_recognized.tsv", "t12_ten_models.jsonl", "t12_nbest.jsonl")


class RememberingRescorer:
    """Each fold sees much the same candidates, so each sentence is scored once."""

    def __init__(self, name, path):
        self.rescorer, self.path = Rescorer.load(name), path
        self.model = self.rescorer.model
        self.known = json.loads(path.read_bytes()) if path and path.exists() else {}

    def score(self, lists, contexts):
        new = [fresh for texts in lists if (fresh := [text for text in texts if text not in self.known])]
        for texts, scores in zip(new, self.rescorer.score(new), strict=True):
            self.known |= zip(texts, scores.tolist(), strict=True)
        if self.path:
            self.path.write_text(json.dumps(self.known))
        return [np.array([self.known[text] for text in texts]) for texts in lists]


def cross_validate(utterances, lm, rescorer, count):
    groups = folds([item.sentence for item in utterances], count)
    plain, rescored, lists, budget = [], [], [], Counter()
    for group in range(count):
        settings = tune(utterances.take(np.flatnonzero(groups != group)), lm, rescorer)
        held_out = utterances.take(np.flatnonzero(groups == group))
        print(f"  fold {group}: beam {settings.beam}, rescoring {settings.rescoring.weights}", flush=True)
        plain += output_rows(held_out, decode_all(held_out, Decoder.load(lm, settings)))
        decoder = suited(Decoder.load(lm, settings, rescorer), held_out)
        results = decode_all(held_out, decoder)
        rescored += output_rows(held_out, results)
        lists += n_best_rows(held_out, results)
        if utterances.kind != "candidates":
            words = sum(len(item.sentence.split()) for item in held_out)
            budget.update(
                {cause: rate * words for cause, rate in error_budget(held_out, results, decoder.weights).items()}
            )
    words = sum(len(item.sentence.split()) for item in utterances)
    return plain, rescored, lists, {cause: round(total / words, 2) for cause, total in budget.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lm", type=Path)
    parser.add_argument("samples", type=Path)
    parser.add_argument("--rescorer", default=DEFAULT_RESCORER)
    parser.add_argument("--scores", type=Path, help="keeps this rescorer's scores between runs")
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--files", nargs="+", default=FILES)
    options = parser.parse_args()
    rescorer = RememberingRescorer(options.rescorer, options.scores)
    for name in options.files:
        print(name, flush=True)
        utterances = read_input(options.samples / "intracortical" / name)
        plain, rescored, lists, budget = cross_validate(utterances, options.lm, rescorer, options.folds)
        systems = {"n-gram": plain, "with the rescorer": rescored}
        if utterances.kind == "candidates":
            votes = [{"id": item.id, "text": Counter(item.texts).most_common(1)[0][0]} for item in utterances]
            systems = {"sentence vote, or first in the list": votes, **systems}
        for system, rows in systems.items():
            scores = summarise(rows, utterances, n_best=lists)
            change = compare(rows, next(iter(systems.values())), utterances, "english")
            print(f"  {system}: WER {scores['wer']:.2f}", scores["intervals"]["wer"], change, scores.get("confidence"))
        print(f"  oracle WER {scores['oracle_wer']:.2f}, error budget {budget}", flush=True)


if __name__ == "__main__":
    main()
