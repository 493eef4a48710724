"""Processor time and peak memory of every command and public function, on a small input and on a large one.

Prints the tables of docs/speed.md. Later cases use what earlier ones wrote, and WORK keeps both that and the figures,
so --only can repeat a few. Run it twice: the first run includes compiling. The KenLM rows need its
`build_binary` on the PATH.
"""

import argparse
import json
import os
import re
import resource
import shlex
import subprocess
import sys
from importlib import import_module
from itertools import product
from multiprocessing import get_context
from pathlib import Path

# Each large size is ten times a usual one, except where a network or a filter does the same work for each item.
SCALES = ("small", "large")
SIZES = {
    "trials": (20, 5000),
    "lines": (1000, 1_000_000),
    "minutes": (0.1, 60),
    "hotwords": (10, 10_000),
    "heavy": (5, 50),
    "sentences": (16, 160),
    "trial_frames": (200, 15_000),
    "people": (2, 10),
    "repeats": (3, 10),
    "prompts": (96, 1600),
    "listeners": (2, 30),
    "pruned_mb": (0.2, 50),
    "checkpoint": ((2, 12, 2), (45, 768, 5)),  # days, units and layers; the second is the released model's
    "parameters": ("0.8M", "44M"),
}
TRIALS, LINES, MINUTES, HEAVY = "{trials:,} trials", "{lines:,} lines", "{minutes:g} min", "{heavy} trials"
PROMPTS, LISTENERS, MODEL = "{prompts:,} prompts", "{listeners} listeners", "its LM"
SIMULATED = "--set train={trials} --set val={heavy} --set test={heavy} --set new_session_trials={heavy}"
SIGNALS = "corpus --model model --lm LM"
COMMANDS = {
    "--help": ("", "--help"),
    "download demo": ("all in the cache", "download demo"),
    "lm build": (LINES, "lm build text.txt --out lm"),
    "lm export": (MODEL, "lm export lm --out lm.arpa --lexicon-out lexicon.txt"),
    "lm import, ARPA": (MODEL, "lm import lm.arpa --lexicon lexicon.txt --out imported"),
    "lm import, KenLM": (MODEL, "lm import binary --out kenlm"),
    "lm prune": (MODEL, "lm prune lm --max-mb {pruned_mb} --out pruned"),
    "lm finetune": ("{sentences} of {lines:,} lines", "lm finetune text.txt --most-sentences {sentences} --out gpt2"),
    "decode posteriors": (TRIALS, "decode posteriors.npz --lm LM --out out.jsonl"),
    "decode, n-best and budget": (
        TRIALS,
        "decode posteriors.npz --lm LM --out o.jsonl --nbest-out lists.jsonl --budget-out budget.json",
    ),
    "decode, KenLM": (TRIALS, "decode posteriors.npz --lm KENLM --out kenlm.jsonl"),
    "decode, hotwords": ("{hotwords:,} hotwords", "decode few.tsv --lm LM --hotwords hotwords.txt --out o.jsonl"),
    "decode phonemes": (TRIALS, "decode phonemes.tsv --lm LM --out other.jsonl"),
    "decode candidates": (TRIALS, "decode candidates.jsonl --lm LM --out o.jsonl"),
    "decode, merging": (TRIALS, "decode out.jsonl other.jsonl --lm LM --out o.jsonl"),
    "decode, rescorer": (HEAVY, "decode few.tsv --lm LM --rescorer --out o.jsonl"),
    "tune posteriors": (TRIALS, "tune posteriors.npz --lm LM --out settings.yaml"),
    "tune candidates": (TRIALS, "tune candidates.jsonl --lm LM --out settings.yaml"),
    "score": (TRIALS, "score out.jsonl posteriors.npz --lm LM --nbest lists.jsonl --baseline other.jsonl"),
    "submit": (TRIALS, "submit t15 out.jsonl --out submission.csv"),
    "seq2seq train, 5 steps": (LINES, "seq2seq train text.txt --errors phonemes.tsv --set steps=5 --out seq2seq"),
    "seq2seq decode": (HEAVY, "seq2seq decode few.tsv --model seq2seq --out o.jsonl"),
    "simulate": (
        TRIALS,
        f"simulate {SIMULATED} --set electrodes=32 --set new_sessions=1 --out corpus",
    ),
    "prepare table": (TRIALS, "prepare table trials.csv --rate 50 --out table"),
    "train, 20 steps": (TRIALS, "train corpus --set steps=20 --out model"),
    "import-model": ("{parameters} weights", "import-model checkpoint --out lab"),
    "decode corpus": (TRIALS, f"decode {SIGNALS} --out o.jsonl"),
    "adapt": (HEAVY, "adapt corpus --model model --split test --out adapted"),
    "replay": (HEAVY, f"replay {SIGNALS} --trials 2 --out replay"),
    "live": (HEAVY, f"live {SIGNALS} --split val --speed inf"),
    "speak --from-text": (HEAVY, "speak few.jsonl --from-text --out speech"),
    "simulate EEG": (
        PROMPTS,
        "simulate --layout feis --set people={people} --set repeats={repeats} --set seconds=1 --out feis",
    ),
    "prepare feis": (PROMPTS, "prepare feis feis --out eeg"),
    "eeg words": (PROMPTS, "eeg words eeg --out analysis"),
    "eeg speech, CSP-LDA": (PROMPTS, "eeg speech eeg --set methods=[csp-lda] --out analysis"),
    "eeg speech, 3 networks, 5 steps": (
        PROMPTS,
        "eeg speech eeg --set methods=[eegnet,shallow-convnet,deep-convnet] --set steps=5 "
        "--set speech=[imagined] --out analysis",
    ),
    "eeg speaker, no network": (PROMPTS, "eeg speaker eeg --set published=null --out analysis"),
    "eeg speaker, network, 5 steps": (
        PROMPTS,
        "eeg speaker eeg --set published.steps=5 --set conditions=[rest] --out analysis",
    ),
    "eeg contrasts": (PROMPTS, "eeg contrasts eeg --out analysis"),
    "eeg transduce, 2 steps": (PROMPTS, "eeg transduce eeg --set steps=2 --set conditions=[overt] --out analysis"),
    "prepare dtu": (LISTENERS, "prepare dtu dtu --out listeners"),
    "eeg envelope, 2 folds, 5 steps": (LISTENERS, "eeg envelope listeners --set folds=2 --set steps=5 --out analysis"),
    "train --voice, 2 steps": (PROMPTS, "train eeg --voice unaligned --set steps=2 --out voice"),
    "speak, Griffin-Lim": ("{heavy} s", "speak few.npy --model voice --vocoder griffin-lim --out speech"),
    "eeg train-detector": (PROMPTS, "eeg train-detector eeg --out detector"),
    "eeg detect": (MINUTES, "eeg detect eeg.npy --rate 256 --detector detector --out intervals.csv"),
    "onsets, audio": (MINUTES, "onsets speech.wav --out o.jsonl"),
    "onsets, envelope": (MINUTES, "onsets envelope.npy --rate 64 --out o.jsonl"),
    "run precoss, A": (HEAVY, "run precoss --data {samples}/arctic --set sentences={heavy} --set variants=A --force"),
    "report": ("2 x {trials:,} trials", "report runs/first runs/second"),
}
ONE_SIZE = ("--help", "download demo")
# The function of benchmark_inputs.py that makes a case's input, which has the same name.
PREPARED = {"lm import, KenLM": "binary", "import-model": "checkpoint", "prepare dtu": "dtu", "report": "runs"}
# For each: the input, what is done first, and what is timed.
LONG_TRIAL = "decoder = Decoder.load(LM); frames = np.load('long.npy'); decoder.decode(frames[:9]).words"
FRAMES = "{trial_frames:,} frames"
FUNCTIONS = {
    "Decoder.load": (MODEL, "", "Decoder.load('lm')"),
    "Decoder.decode": (FRAMES, LONG_TRIAL, "decoder.decode(frames).text"),
    "Result.words, .candidates": (
        FRAMES,
        LONG_TRIAL,
        "result = decoder.decode(frames); result.words; result.candidates",
    ),
    "Stream.push, frame by frame": (
        FRAMES,
        LONG_TRIAL,
        "stream = decoder.stream(); [stream.push(frame[None]) for frame in frames]; stream.finish()",
    ),
    "Corpus.open, every trial": (TRIALS, "", "sum(trial.features.sum() for trial in Corpus.open('corpus'))"),
    "Model.load": ("its model", "from neuro2text import Model", "Model.load('model')"),
    "Model.log_probs": (
        FRAMES,
        "from neuro2text import Model; model = Model.load('model'); frames = np.ones(({trial_frames}, 64), 'f')",
        "model.log_probs(frames, model.sessions[0])",
    ),
}


def prepare(name: str, folder: Path, size: dict) -> None:
    """A child's peak memory starts from its parent's, so this process has to stay small, and a child does the work."""

    def write() -> None:
        getattr(import_module("benchmark_inputs"), name)(folder, size["samples"], size)

    if not (folder / name).exists():
        folder.mkdir(parents=True, exist_ok=True)
        (writer := get_context("fork").Process(target=write)).start()
        writer.join()


def measure(arguments: list[str], folder: Path, limit: int) -> tuple[float, float, str]:
    """Processor seconds, peak megabytes and the output of one process."""
    with (folder / "log.txt").open("w+") as log:
        process = subprocess.Popen([sys.executable, "-P", *arguments], cwd=folder, stdout=log, stderr=log)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (limit, limit))
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        if status:
            raise RuntimeError(f"status {status} after {usage.ru_utime:.0f} s: {log.read()[-400:]}")
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, log.read()


def run_case(name: str, folder: Path, size: dict, limit: int) -> tuple[float, float]:
    shared = {"LM": str(folder.parent / "large" / "lm"), "KENLM": str(folder.parent / "large" / "kenlm")}
    prepare("first", folder, size)
    if name in PREPARED:
        prepare(PREPARED[name], folder, size)
    if name in COMMANDS:
        words = [shared.get(word) or word.format(**size) for word in shlex.split(COMMANDS[name][1])]
        return measure(["-m", "neuro2text", *words], folder, limit)[:2]
    _, setup, timed = FUNCTIONS[name]
    imports = f"import time, numpy as np; from neuro2text import Corpus, Decoder; LM = {shared['LM']!r}"
    program = [
        imports,
        setup.format(**size),
        "began = time.process_time()",
        timed,
        "print(time.process_time() - began)",
    ]
    _, megabytes, output = measure(["-c", "\n".join(program)], folder, limit)
    return float(output.split()[-1]), megabytes


def print_table(title: str, cases: dict, sizes: dict, figures: dict) -> None:
    print(f"\n| {title} | small input | s | MB | large input | s | MB |\n|---|---|--:|--:|---|--:|--:|")
    for name, (described, *_) in cases.items():
        cells, inputs = [], [described.format(**size) for size in sizes.values()]
        for scale, label in zip(sizes, inputs, strict=True):
            seconds, megabytes = figures.get(f"{name}/{scale}", (None, None))
            cells += (
                ["", "", ""]
                if seconds is None
                else [label, f"{seconds:.{1 + 2 * (seconds < 0.3)}f}", f"{megabytes:,.0f}"]
            )
        print(f"| `{name}` |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX", help="of CASE/small and CASE/large")
    parser.add_argument("--limit", type=int, default=600, help="processor seconds for each")
    options = parser.parse_args()
    samples, work = options.samples.resolve(), options.work.resolve()
    os.environ.update(OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    sizes = {
        scale: {name: values[index] for name, values in SIZES.items()} | {"samples": samples}
        for index, scale in enumerate(SCALES)
    }
    saved = work / "figures.json"
    figures = json.loads(saved.read_text()) if saved.exists() else {}
    for name, scale in product([*COMMANDS, *FUNCTIONS], sizes):
        if re.search(options.only, case := f"{name}/{scale}") and not (scale == "large" and name in ONE_SIZE):
            try:
                figures[case] = run_case(name, work / scale, sizes[scale], options.limit)
            except RuntimeError as error:
                figures.pop(case, None)
                print(error, file=sys.stderr)
            print(case, figures.get(case, "failed"), file=sys.stderr)
            saved.write_text(json.dumps(figures))
    print_table("command", COMMANDS, sizes, figures)
    print_table("function", FUNCTIONS, sizes, figures)


if __name__ == "__main__":
    main()
