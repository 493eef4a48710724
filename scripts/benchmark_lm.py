"""What a language model costs to build, open and decode with: as it is, pruned, and on ten times the text.

python scripts/benchmark_lm.py SAMPLES WORK [--large]
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Thread

import numpy as np

from neuro2text.lm.build import build_lm, prune_lm
from neuro2text.lm.config import LmConfig
from neuro2text.lm.sources import sentence_blocks
from neuro2text.text.error_rates import word_errors
from neuro2text.text.lexicon import english_lexicon

COPIES, REPLACED = 9, 0.2


def megabytes(kind):
    """Linux's count of this process's memory: RssAnon is its own, and VmRSS adds the mapped files that it has read."""
    return int(Path("/proc/self/status").read_text().partition(f"{kind}:")[2].split()[0]) / 1e3


def build(texts, out):
    peak = [0]

    def watch():
        while True:
            peak[0] = max(peak[0], megabytes("RssAnon"))
            time.sleep(0.05)

    Thread(target=watch, daemon=True).start()
    model = build_lm(texts, out, LmConfig())
    memory = f"{peak[0]:.0f} MB of its own, {megabytes('VmHWM'):.0f} MB with mapped files"
    return f"{model.describe()}; built in {time.process_time():.1f} processor s and {memory}"


def decode(lm, posteriors):
    from neuro2text import Decoder
    from neuro2text.decoding.inputs import read_input

    utterances = read_input(posteriors)
    trials = [item.log_probs for item in utterances]

    def opened():
        decoder = Decoder.load(lm)
        decoder.decode(trials[0][:0])
        return decoder

    start = time.perf_counter()
    opened()
    seconds, before, times = time.perf_counter() - start, megabytes("RssAnon"), {1: [], 2: []}
    for threads in [1, 2] * 3:
        decoder, start = opened(), time.perf_counter()
        texts = [result.text for result in decoder.decode_batch(trials, threads=threads)]
        times[threads].append(time.perf_counter() - start)
        if not times[2]:
            grown = megabytes("RssAnon") - before
    return (
        f"{sum(path.stat().st_size for path in lm.iterdir()) / 1e6:.0f} MB, opens in {seconds:.2f} s, "
        f"WER {word_errors([item.sentence for item in utterances], texts).rate:.2f}%, "
        f"{1e3 * min(times[1]) / len(trials):.2f} ms a trial, {min(times[1]) / min(times[2]):.2f}x on two threads, "
        f"{grown:.0f} MB of lexicon and cache"
    )


def write_large_text(texts, out):
    """Copies of the text, each with a fifth of its words drawn afresh, and then every CMUdict word."""
    words = np.array("\n".join(sentence_blocks(texts, "english")).replace("\n", " . ").split(), object)
    generator, places = np.random.default_rng(0), np.flatnonzero(words != ".")
    with out.open("w", encoding="utf-8") as file:
        for copy in range(COPIES):
            changed, chosen = words.copy(), places[generator.random(len(places)) < REPLACED * (copy > 0)]
            changed[chosen] = words[generator.choice(places, len(chosen))]
            file.write(" ".join(changed).replace(".", "\n") + "\n")
        file.write("\n".join(english_lexicon()))
    return f"{COPIES * len(places):,} words"


def shrink(lm, out):
    return prune_lm(lm, out, 100).describe()


def alone(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(f"{work.__name__} {arguments[-1].name}: {pool.submit(work, *arguments).result()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--large", action="store_true", help="the large model instead")
    options = parser.parse_args()
    texts, work = sorted((options.samples / "text").glob("*.xz")), options.work
    work.mkdir(parents=True, exist_ok=True)
    models = [work / "large"] if options.large else [work / "lm", work / "pruned"]
    if options.large:
        alone(write_large_text, texts, work / "large.txt")
    alone(build, [work / "large.txt"] if options.large else texts, models[0])
    if not options.large:
        alone(shrink, *models)
    for model in models:
        for posteriors in sorted((options.samples / "posteriors").glob("*.npz")):
            alone(decode, model, posteriors)


if __name__ == "__main__":
    main()
