"""Trains one model a row on a simulated corpus, each for the same time, and prints a Markdown table.

    python scripts/compare_models.py --out DIR [--minutes M] [--rows NAME ...]

Each row changes one thing from the default. Finished runs in DIR are reused. Needs the `characters` extra.
"""

import argparse
import json
from pathlib import Path

from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.layouts import simulate_corpus
from neuro2text.corpus.simulator.sessions import SENTENCES
from neuro2text.corpus.store import Corpus
from neuro2text.decoding.decoder import Decoder
from neuro2text.io.config import load_config
from neuro2text.lm.build import build_lm
from neuro2text.lm.config import LmConfig
from neuro2text.models.model import Model
from neuro2text.ngram.arpa import write_arpa
from neuro2text.text.error_rates import word_errors
from neuro2text.training.config import TrainConfig
from neuro2text.training.examples import Examples
from neuro2text.training.train import train

SIMULATOR = SimulatorConfig(seed=21, electrodes=64, tuning=0.3, train=1500, val=40, test=300)
ROWS = {
    "default": "seed=0",
    "default, seed 1": "seed=1",
    "default, seed 2": "seed=2",
    "GRU": "model.encoder={kind: gru}",
    "GRU, bidirectional": "model.encoder={kind: gru, bidirectional: true}",
    "GRU, attention at the input": "model.encoder={kind: gru, attention: input}",
    "GRU, attention in the middle": "model.encoder={kind: gru, attention: middle}",
    "GRU, attention at the output": "model.encoder={kind: gru, attention: output}",
    "GRU, attention in the recurrence": "model.encoder={kind: gru, attention: recurrence}",
    "LSTM": "model.encoder={kind: lstm}",
    "Transformer": "model.encoder={kind: transformer}",
    "Conformer": "model.encoder={kind: conformer}",
    "no look-ahead": "model.encoder={lookahead: 0}",
    "residual front end": "model.front_end={blocks: 2}",
    "diphone CTC": "model.head={kind: diphone}",
    "intermediate CTC": "model.head={intermediate: 0.3}",
    "character CTC": "model.head={units: characters}",
    "attention over phonemes": "model.head={kind: attention}",
    "attention over characters": "model.head={kind: attention, units: characters}",
    "attention over words": "model.head={kind: attention, units: words}",
}


def word_error(model: Model, test: Corpus, lm: Path, arpa: Path) -> str:
    if model.units != "phonemes":
        texts = model.transcribe(test, arpa if model.takes_character_lm else None)
    elif model.spec.model.head.kind == "attention":
        return "-"  # it gives one string of phonemes, and no posteriors to search
    else:
        texts = [result.text for result in Decoder.load(lm).decode_batch(model.trial_log_probs(test))]
    return f"{word_errors(test.column('text'), texts).rate:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=0.7)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="NAME")
    options = parser.parse_args()
    path, lm, arpa = (options.out / name for name in ("corpus", "lm", "lm.arpa"))
    corpus = Corpus.open(path) if path.exists() else simulate_corpus(SIMULATOR, path)
    test = corpus.select("test")
    language = build_lm([SENTENCES], lm, LmConfig(order=3), exclude=test.column("text"))
    write_arpa(language.words, language.ngram, arpa)
    print("| change | parameters | steps | processor s | token error, % | WER, % |\n|---|---|---|---|---|---|")
    for name in options.rows:
        folder = options.out / name.replace(",", "").replace(" ", "-")
        config = load_config(TrainConfig, None, [ROWS[name], f"max_minutes={options.minutes}", "validations=1"])
        model = Model.load(folder) if folder.exists() else train(corpus, folder, config)
        run = json.loads((folder / "training.json").read_text())
        cost = f"{run['parameters'] / 1e6:.2f}M | {run['steps']} | {run['processor_seconds']:.0f}"
        tokens = Examples.of(test, model.units).error_rate(model)
        print(f"| {name} | {cost} | {tokens:.1f} | {word_error(model, test, lm, arpa)} |", flush=True)


if __name__ == "__main__":
    main()
