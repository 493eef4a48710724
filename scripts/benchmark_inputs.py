"""The inputs of benchmark_commands.py. Each function takes the folder, the samples and the sizes."""

import re
import shutil
import subprocess
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import yaml

from neuro2text.decoding.inputs import read_input
from neuro2text.io.audio import read_audio, write_wav
from neuro2text.io.tables import read_jsonl, write_jsonl
from neuro2text.io.text_files import read_text


def repeated(items, count):
    return list(islice(cycle(items), count))


def first(folder: Path, samples: Path, size: dict) -> None:
    """The real samples, repeated to the size. Signals are noise."""

    def write(name, lines):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")

    generator = np.random.default_rng(0)
    text = "\n".join(map(read_text, sorted((samples / "text").glob("*.xz")))).splitlines()
    write("text.txt", lines := repeated(text, size["lines"]))
    write("hotwords.txt", [" ".join(re.findall("[a-z]+", line)[:2]) + " zo" for line in lines[: size["hotwords"]]])
    posteriors = read_input(samples / "posteriors/t15_like.npz")
    items = repeated(posteriors, size["trials"])
    frames = np.concatenate([item.log_probs for item in items])
    lengths, sentences = [len(item.log_probs) for item in items], [item.sentence for item in items]
    np.savez(
        folder / "posteriors.npz", log_probs=frames, lengths=lengths, sentences=sentences, tokens=posteriors.tokens
    )
    np.save(folder / "long.npy", frames[: size["trial_frames"]])
    header, *rows = read_text(samples / "intracortical/t15_recognized.tsv").splitlines()
    rows = [f"{number}\t" + row.partition("\t")[2] for number, row in enumerate(repeated(rows, len(items)))]
    write("phonemes.tsv", [header, *rows])
    write("few.tsv", [header, *rows[: size["heavy"]]])
    write_jsonl(folder / "few.jsonl", [{"text": sentence} for sentence in sentences[: size["heavy"]]])
    lists = repeated(read_jsonl(samples / "intracortical/t12_ten_models.jsonl"), len(items))
    write_jsonl(folder / "candidates.jsonl", [row | {"id": number} for number, row in enumerate(lists)])
    np.save(folder / "signal.npy", generator.standard_normal((100 * len(items), 64), np.float32))
    cuts = (f'signal.npy,{2 * number},{2 * number + 2},"{text}"' for number, text in enumerate(sentences))
    write("trials.csv", ["file,start,end,text", *cuts])
    seconds = round(60 * size["minutes"])
    np.save(folder / "eeg.npy", generator.standard_normal((256 * seconds, 14), np.float32))
    np.save(folder / "few.npy", generator.standard_normal((256 * size["heavy"], 14), np.float32))
    np.save(folder / "envelope.npy", generator.random(64 * seconds))
    speech = read_audio(samples / "arctic/audio/arctic_a0100.flac", 16000)
    write_wav(folder / "speech.wav", np.resize(speech, 16000 * seconds), 16000)
    (folder / "first").touch()


def dtu(folder: Path, samples: Path, size: dict) -> None:
    (folder / "dtu").mkdir()
    for number, path in enumerate(repeated(sorted((samples / "dtu").glob("*.npz")), size["listeners"])):
        (folder / "dtu" / f"S{number:02d}.npz").symlink_to(path)


def checkpoint(folder: Path, samples: Path, size: dict) -> None:
    """Random weights in T15's layout."""
    import torch

    args = yaml.safe_load((samples / "checkpoints/t15/checkpoint/args.yaml").read_bytes())
    days, units, layers = size["checkpoint"]
    args["dataset"]["sessions"] = [f"day{day}" for day in range(days)]
    args["model"] |= {"n_units": units, "n_layers": layers}
    weights = torch.nn.ModuleDict({"gru": torch.nn.GRU(512 * 14, units, layers), "out": torch.nn.Linear(units, 41)})
    stored = weights.state_dict() | {"h0": torch.zeros(1, 1, units)}
    for day in range(days):
        stored |= {f"day_weights.{day}": torch.eye(512), f"day_biases.{day}": torch.zeros(1, 512)}
    (folder / "checkpoint").mkdir()
    (folder / "checkpoint/args.yaml").write_text(yaml.safe_dump(args))
    torch.save({"model_state_dict": stored}, folder / "checkpoint/best_checkpoint")


def binary(folder: Path, samples: Path, size: dict) -> None:
    subprocess.run(["build_binary", "lm.arpa", "binary"], cwd=folder, check=True, capture_output=True)


def runs(folder: Path, samples: Path, size: dict) -> None:
    """Two copies of the Precoss run, with its sentences repeated in two orders."""
    rows = read_jsonl(folder / "exp/precoss/predictions.jsonl")
    for name, order in {"first": rows, "second": rows[::-1]}.items():
        shutil.copytree(folder / "exp/precoss", run := folder / "runs" / name)
        numbered = enumerate(repeated(order, size["trials"]))
        write_jsonl(run / "predictions.jsonl", (row | {"id": str(number)} for number, row in numbered))
