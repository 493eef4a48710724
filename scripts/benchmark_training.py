"""Measures the default config against two GRUs on simulated corpora. PER is on test trials, which chose nothing.

    python scripts/benchmark_training.py baseline --out DIR    time to the published baseline's final PER
    python scripts/benchmark_training.py plain --out DIR       five minutes each, against a small plain GRU

Corpora and finished runs in DIR are reused.
"""

import argparse
import csv
import json
import time
from pathlib import Path

import numpy as np
import torch
import yaml
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.layouts import simulate_corpus
from neuro2text.corpus.store import Corpus
from neuro2text.models.model import Model
from neuro2text.text.error_rates import Errors, count_errors
from neuro2text.text.greedy import greedy_tokens
from neuro2text.text.tokens import TOKENS
from neuro2text.training.config import TrainConfig
from neuro2text.training.train import train

BASELINE = Path(__file__).parents[1] / "recipes/t15/conf/baseline.yaml"
TRIALS = {"train": 1500, "val": 150, "test": 300}
# The defaults were not tuned on any of these.
SETTINGS = {
    "fast": {"seed": 11, "electrodes": 64, "phone_seconds": 0.11, "tuning": 0.35, "sessions": 3, "drift": 0.03},
    "drifting": {"seed": 12, "electrodes": 64, "tuning": 0.3, "shared_noise": 0.45, "sessions": 5, "drift": 0.2},
    "wide": {"seed": 13, "electrodes": 256, "phone_seconds": 0.16, "tuning": 0.11, "sessions": 5, "drift": 0.04},
}


def corpus_for(setting: str, out: Path) -> Corpus:
    path = out / setting
    config = SimulatorConfig.model_validate(TRIALS | SETTINGS[setting])
    return Corpus.open(path) if path.exists() else simulate_corpus(config, path)


def describe(errors: Errors) -> str:
    low, high = errors.interval()
    return f"{errors.rate:.1f}% [{low:.1f}, {high:.1f}]"


def run(corpus: Corpus, name: str, config: TrainConfig) -> tuple[dict[str, float], Errors]:
    folder, test = Path(f"{corpus.path}-{name}"), corpus.select("test")
    model = Model.load(folder) if folder.exists() else train(corpus, folder, config)
    summary = json.loads((folder / "training.json").read_text())
    errors = count_errors(test.column("phonemes"), model.trial_tokens(test))
    with (folder / "curves.csv").open() as file:
        curve = [f"{float(row['val_error']):.1f}" for row in csv.DictReader(file) if row["val_error"]]
    print(
        f"{folder.name}: PER {describe(errors)}, {summary['steps']} steps, {summary['seconds']:.0f} s"
        f" ({summary['processor_seconds']:.0f} processor s), loading {summary['loading_share']:.1%},"
        f" kept step {summary['kept_step']}, val PER {' '.join(curve)}",
        flush=True,
    )
    return summary, errors


def small_baseline(lr: float, steps: int) -> TrainConfig:
    """The T15 config with 2 layers of 256, batches of 16, and a warm-up shortened with the run."""
    values = yaml.safe_load(BASELINE.read_text())["train"] | {"steps": steps, "batch_size": 16, "validations": 10}
    values["model"]["encoder"] |= {"width": 256, "layers": 2}
    values["optimiser"] |= {"lr": lr, "warmup_steps": steps // 20}
    return TrainConfig.model_validate(values)


def against_baseline(options: argparse.Namespace) -> None:
    for setting in options.settings:
        corpus = corpus_for(setting, options.out)

        def baseline(lr: float, steps: int, corpus: Corpus = corpus) -> tuple[dict[str, float], Errors]:
            return run(corpus, f"baseline-{lr}-{steps}", small_baseline(lr, steps))

        best, *others = options.rates
        if others:
            best = min(options.rates, key=lambda lr: baseline(lr, options.search_steps)[0]["val_error"])
        summary, theirs = baseline(best, options.steps)
        # Up to its best validation only, and without any time that other jobs took from it.
        seconds = min(summary["seconds"], summary["processor_seconds"]) * summary["kept_step"] / summary["steps"]
        for part in options.parts:
            _, ours = run(corpus, f"default-{seconds / part:.0f}s", TrainConfig(max_minutes=seconds / part / 60))
            print(f"  in 1/{part} of {seconds:.0f} s; default minus baseline: {describe(ours - theirs)}", flush=True)


class PlainGru(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.linear, self.convolution = nn.Linear(channels, 64), nn.Conv1d(64, 192, 8, stride=4, padding=4)
        self.gru = nn.GRU(192, 192, 2, batch_first=True, dropout=0.2)
        self.output = nn.Linear(192, len(TOKENS))

    def forward(self, signal: Tensor) -> Tensor:
        hidden = nn.functional.gelu(self.convolution(self.linear(signal).transpose(1, 2))).transpose(1, 2)
        return self.output(self.gru(hidden)[0]).log_softmax(2)  # (batch, frames // 4 + 1, tokens)


def train_plain(corpus: Corpus, minutes: float) -> tuple[int, Errors]:
    """Plain PyTorch with AdamW and one cycle; it keeps its best of eight validations, as ours does."""

    def errors(split: str) -> Errors:
        network.eval()
        with torch.no_grad():
            scores = [network(torch.from_numpy(trial.features)[None])[0].numpy() for trial in corpus.select(split)]
        network.train()
        return count_errors(corpus.select(split).column("phonemes"), [greedy_tokens(row, TOKENS) for row in scores])

    torch.manual_seed(0)
    trials = sorted(corpus.select("train"), key=lambda trial: len(trial.features))
    network, generator = PlainGru(len(corpus.info.channels)), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    spent, steps, results = 0.0, 0, list[tuple[float, Errors]]()
    while (done := spent / 60 / minutes) < 1:
        started, first = time.time(), generator.integers(-15, len(trials))
        batch = trials[max(first, 0) : first + 16]
        optimiser.param_groups[0]["lr"] = 3e-3 * np.interp(done, [0, 0.15, 1], [0.04, 1, 0])
        signal = pad_sequence([torch.from_numpy(trial.features) for trial in batch], batch_first=True)
        targets = torch.tensor([TOKENS.index(token) for trial in batch for token in trial.phonemes])
        lengths = [len(trial.features) // 4 + 1 for trial in batch], [len(trial.phonemes) for trial in batch]
        optimiser.zero_grad()
        nn.functional.ctc_loss(network(signal).transpose(0, 1), targets, *lengths).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        spent, steps = spent + time.time() - started, steps + 1
        if spent / 60 / minutes >= (len(results) + 1) / 8:
            results.append((errors("val").rate, errors("test")))
    return steps, min(results, key=lambda result: result[0])[1]


def against_plain(options: argparse.Namespace) -> None:
    corpus = corpus_for("wide", options.out)
    _, ours = run(corpus, f"default-{options.minutes}min", TrainConfig(max_minutes=options.minutes))
    steps, theirs = train_plain(corpus, options.minutes)
    print(f"plain GRU: PER {describe(theirs)}, {steps} steps; default minus plain: {describe(ours - theirs)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    baseline, plain = commands.add_parser("baseline"), commands.add_parser("plain")
    baseline.add_argument("--settings", nargs="+", choices=SETTINGS, default=["fast", "drifting"])
    baseline.add_argument("--rates", nargs="+", type=float, default=[0.005, 0.02, 0.08])
    baseline.add_argument("--search-steps", type=int, default=500, help="of the runs that choose the rate")
    baseline.add_argument("--steps", type=int, default=2500)
    baseline.add_argument("--parts", nargs="+", type=int, default=[5], help="the default gets 1/N of its time")
    plain.add_argument("--minutes", type=float, default=5)
    for command, action in ((baseline, against_baseline), (plain, against_plain)):
        command.add_argument("--out", type=Path, required=True)
        command.set_defaults(run=action)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
