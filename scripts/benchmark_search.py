"""Our search beside a Kaldi WFST and Flashlight: one thread, the same n-gram, each tuned the same way.

python scripts/benchmark_search.py LM SAMPLES WORK

Needs the `peers` extra. WORK keeps the ARPA file, the tuned weights and two WFST graphs, which each take about
12 minutes and 13 GB to compile. Times are processor time through `Decoder.decode`, from an empty graph cache.
"""

import argparse
import json
import time
from functools import partial
from pathlib import Path

import numpy as np
from peer_decoders import Flashlight, Wfst

from neuro2text import Decoder, Settings
from neuro2text.decoding.inputs import read_input
from neuro2text.decoding.search_tuning import DIRECTIONS, EFFORTS, TUNING_EFFORT, WEIGHTS, best_weights, with_effort
from neuro2text.ngram.arpa import write_arpa
from neuro2text.text.error_rates import word_errors

# The peers have no setting for a token bonus or a variant penalty, so one WFST has our defaults compiled in.
WITHOUT_TOKEN_BONUS = np.array([[0, -0.3, 0, 0.6, 0], [0.15, 0, 0, 0, 0], [0, 0.6, 0, 0, 0]])
PLAIN_START = (0.85, 0.8, 0, 2.2, 0)
REPEATS = 3


class Ours:
    EFFORTS = EFFORTS

    def __init__(self, lm):
        self.lm = lm
        self.reset()

    def reset(self):
        self.decoder = Decoder(self.lm, Settings())
        self.decoder.decode(np.zeros((0, 41)))

    def prepare(self, trials, **weights):
        self.decoder = self.decoder.with_settings(**weights)
        return trials

    def decode(self, trials, *effort):
        decoder = with_effort(self.decoder, *effort)
        return [decoder.decode(trial).text for trial in trials]


def systems(lm, work):
    """Each one's name, maker, first weights, tuning directions and tuning effort."""
    arpa, default = work / "lm.arpa", Settings()
    start, weight = [getattr(default, name) for name in WEIGHTS], default.lm_weight
    costs = -default.word_bonus / weight, -default.token_bonus / weight, default.variant_penalty
    plain = PLAIN_START, WITHOUT_TOKEN_BONUS
    yield "neuro2text", partial(Ours, lm), start, DIRECTIONS, TUNING_EFFORT
    yield "Flashlight", partial(Flashlight, arpa), *plain, Flashlight.EFFORTS[0]
    yield "WFST", partial(Wfst, arpa, work / "plain.fst"), *plain, (13, 100)
    compiled_in = partial(Wfst, arpa, work / "with_bonuses.fst", *np.round(costs, 1).tolist())
    yield "WFST with our bonuses", compiled_in, (*start[:2], 0, start[3], 0), WITHOUT_TOKEN_BONUS, (13, 100)


def measure(system, trials, references, weights, effort, repeats=1):
    """WER, and the least milliseconds a trial over the repeats."""
    times = []
    while len(times) < repeats and sum(times) < 3:
        if repeats > 1 and isinstance(system, Ours):
            system.reset()
        prepared = system.prepare(trials, **weights)
        start = time.process_time()
        texts = system.decode(prepared, *effort)
        times.append(time.process_time() - start)
    return word_errors(references, texts).rate, 1e3 * min(times) / len(trials)


def time_at(curve, wer):
    """The least time in which `curve` reaches `wer`, between its points on a logarithmic scale."""
    for (slower, before), (rate, spent) in zip([curve[0], *curve], curve, strict=False):
        if rate <= wer:
            return spent if slower <= wer else before * (spent / before) ** ((slower - wer) / (slower - rate))
    return np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("lm", "samples", "work"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--tune-only", action="store_true")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    lm, stored = Decoder.load(options.lm).lm, options.work / "weights.json"
    if not (options.work / "lm.arpa").exists():
        write_arpa(lm.words, lm.ngram, options.work / "lm.arpa")
    tuned = json.loads(stored.read_bytes()) if stored.exists() else {}
    sets = {path.stem: read_input(path) for path in sorted((options.samples / "posteriors").glob("*.npz"))}
    curves = {}
    for name, make, start, directions, effort in systems(lm, options.work):
        system = make()
        for data, utterances in sets.items():
            run = partial(
                measure, system, [item.log_probs for item in utterances], [item.sentence for item in utterances]
            )
            if (key := f"{name} on {data}") not in tuned:
                tuned[key] = best_weights(
                    lambda weights, run=run, effort=effort: run(weights, effort)[0], start, directions
                )
                stored.write_text(json.dumps(tuned, indent=1))
            print(key, tuned[key], flush=True)
            for each in () if options.tune_only else system.EFFORTS:
                curves.setdefault((name, data), []).append(point := run(tuned[key], each, REPEATS))
                print(f"  {each}: WER {point[0]:.2f}%, {point[1]:.2f} ms a trial", flush=True)
        del system, run
    print("\nHow many times faster we reach each peer setting's WER (nan: we do not)")
    for (name, data), curve in curves.items():
        if name != "neuro2text":
            print(
                f"  {name} on {data}:",
                *(f"{spent / time_at(curves['neuro2text', data], wer):.1f}" for wer, spent in curve),
            )


if __name__ == "__main__":
    main()
