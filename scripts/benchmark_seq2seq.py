"""Cross-validates the encoder-decoder on the two real tables of recognised phonemes.

One model is trained on generic errors. For each participant and fold, a copy goes on with the errors learned from the
other folds, and decodes that fold. OUT keeps the first model and the candidate lists.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np

from neuro2text.decoding.confusions import Confusions, learn_confusions
from neuro2text.decoding.inputs import read_input
from neuro2text.decoding.utterances import Utterances, folds
from neuro2text.io.tables import write_jsonl
from neuro2text.lm.sentences import Sentences
from neuro2text.seq2seq.model import Seq2Seq
from neuro2text.seq2seq.recognised import candidate_rows
from neuro2text.seq2seq.train import Seq2SeqConfig, new_model, train
from neuro2text.text.error_rates import word_errors


def report(name: str, table: Utterances, rows: list[dict]) -> None:
    references = [item.sentence for item in table]
    errors = word_errors(references, [row["text"] for row in rows])
    fewest = [
        word_errors([reference] * len(row["texts"]), row["texts"]).edits.min()
        for reference, row in zip(references, rows, strict=True)
    ]
    low, high = errors.interval()
    oracle = 100 * sum(fewest) / errors.lengths.sum()
    print(f"{name}: WER {errors.rate:.1f}% ({low:.1f} to {high:.1f}), oracle {oracle:.1f}%", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, default=os.environ.get("NEURO2TEXT_SAMPLES"))
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=2400, help="on generic errors")
    parser.add_argument("--fold-steps", type=int, default=300, help="on a participant's errors")
    parser.add_argument("--folds", type=int, default=2)
    options = parser.parse_args()
    if options.samples is None:
        parser.error("give --samples, or set NEURO2TEXT_SAMPLES")
    tables = {name: read_input(options.samples / "intracortical" / f"{name}_recognized.tsv") for name in ("t15", "t12")}
    sentences = Sentences([options.samples / "text"], [item.sentence for table in tables.values() for item in table])

    config, began = Seq2SeqConfig(steps=options.steps), time.process_time()
    generic = new_model(sentences, config)
    train(generic, sentences, Confusions({}).corrupt, config)
    generic.save(options.out / "generic")
    print(f"generic errors: trained for {time.process_time() - began:.0f} processor seconds", flush=True)

    config = Seq2SeqConfig(steps=options.fold_steps, lr=1e-3, warmup_steps=20, seed=1)
    for name, table in tables.items():
        groups, rows, training, decoding = folds([item.sentence for item in table], options.folds), {}, 0.0, 0.0
        for fold in range(options.folds):
            model, began = Seq2Seq.load(options.out / "generic"), time.process_time()
            train(model, sentences, learn_confusions(table.take(np.flatnonzero(groups != fold))).corrupt, config)
            trained = time.process_time()
            rows |= {row["id"]: row for row in candidate_rows(model, table.take(np.flatnonzero(groups == fold)))}
            training, decoding = training + trained - began, decoding + time.process_time() - trained
        ordered = [rows[item.id] for item in table]
        write_jsonl(options.out / f"{name}_candidates.jsonl", ordered)
        report(name, table, ordered)
        print(f"  {training / options.folds:.0f} s more training a fold; {1000 * decoding / len(table):.0f} ms a trial")


if __name__ == "__main__":
    main()
