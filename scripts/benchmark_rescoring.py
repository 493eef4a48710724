"""Times the rescorer beside a padded-batch `transformers` loop on real n-best lists, on one thread.

python scripts/benchmark_rescoring.py [--rescorer NAME] [--every N] [--unfinished]
"""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from neuro2text.io.progress import progress
from neuro2text.io.tables import read_jsonl
from neuro2text.rescoring.options import DEFAULT_RESCORER
from neuro2text.rescoring.rescorer import Rescorer
from neuro2text.text.error_rates import word_errors

TRIALS_A_TURN = 30  # the systems take turns, so that a busy machine slows them all alike
Lists = Sequence[Sequence[str]]


@torch.no_grad()
def padded_loop(model: Any, tokenizer: Any, lists: Lists, finished: bool) -> list[np.ndarray]:
    """The usual way: one padded batch a trial."""
    scores, end = [], [tokenizer.eos_token_id] if finished else []
    for texts in lists:
        rows = [[tokenizer.bos_token_id, *row, *end] for row in tokenizer(texts)["input_ids"]]
        tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True)
        real = torch.arange(tokens.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        log_probs = model(tokens, attention_mask=real.long(), use_cache=False).logits[:, :-1].log_softmax(-1)
        scores.append((log_probs.gather(2, tokens[:, 1:, None])[..., 0] * real[:, 1:]).sum(1).numpy())
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=Path, default=os.environ.get("NEURO2TEXT_SAMPLES"))
    parser.add_argument("--rescorer", default=DEFAULT_RESCORER)
    parser.add_argument("--every", type=int, default=1, help="use every Nth trial")
    parser.add_argument("--unfinished", action="store_true", help="leave the end of each sentence unscored")
    options = parser.parse_args()
    if options.samples is None:
        parser.error("give --samples, or set NEURO2TEXT_SAMPLES")
    torch.set_num_threads(1)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    trials = read_jsonl(options.samples / "intracortical" / "t12_nbest.jsonl")[:: options.every]
    lists, references = [trial["texts"] for trial in trials], [trial["sentence"] for trial in trials]

    model = AutoModelForCausalLM.from_pretrained(options.rescorer, dtype=torch.float32, use_safetensors=True)
    systems: dict[str, Callable[..., list[np.ndarray]]] = {
        "padded loop": partial(padded_loop, model, AutoTokenizer.from_pretrained(options.rescorer)),
        "tree, float32": Rescorer.load(options.rescorer, "float32", "plain").score,
        "tree, int8": Rescorer.load(options.rescorer, "int8", "plain").score,
    }
    seconds = dict.fromkeys(systems, 0.0)
    scores: dict[str, list[np.ndarray]] = {name: [] for name in systems}
    for start in progress(range(0, len(lists), TRIALS_A_TURN), "timing"):
        for name, score in systems.items():
            began = time.process_time()
            scores[name] += score(lists[start : start + TRIALS_A_TURN], finished=not options.unfinished)
            seconds[name] += time.process_time() - began

    print(f"{options.rescorer}: {len(lists)} trials, {sum(map(len, lists))} candidates")
    print("| | s a trial | speed | score error: mean, largest | WER of the LM's choice | against the loop (95%) |")
    print("|---|---|---|---|---|---|")
    errors = {
        name: word_errors(references, [texts[values.argmax()] for texts, values in zip(lists, found, strict=True)])
        for name, found in scores.items()
    }
    for name in systems:
        moved = np.abs(np.concatenate(scores[name]) - np.concatenate(scores["padded loop"]))
        low, high = (errors[name] - errors["padded loop"]).interval()
        print(
            f"| {name} | {seconds[name] / len(lists):.3f} | {seconds['padded loop'] / seconds[name]:.2f}x"
            f" | {moved.mean():.2g}, {moved.max():.2g} | {errors[name].rate:.1f}% | {low:+.1f} to {high:+.1f} |"
        )


if __name__ == "__main__":
    main()
