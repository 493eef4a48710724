import json
import shutil
from functools import cache

import numpy as np
import pytest
import soundfile

from neuro2text.cli import main

SENTENCES = [
    f"{who} {what} {when}."
    for who in ("I", "We", "You", "They")
    for what in ("eat", "sleep", "work")
    for when in ("now", "today", "here", "late")
]
SUFFIXES = dict.fromkeys(["decoded", "searched", "lists"], ".jsonl") | {
    "dev": ".tsv",
    "test": ".tsv",
    "trials": ".csv",
    "wav": ".wav",
    "envelope": ".npz",
    "eeg recording": ".npy",
    "arpa": ".arpa.gz",
}


@pytest.fixture(scope="session")
def inputs(tmp_path_factory, samples, tiny):
    """Gives the path of a tiny example of each kind of input that the docs name, made when it is first asked for."""
    root = tmp_path_factory.mktemp("inputs")
    (root / "text").write_text("\n".join(SENTENCES))
    sizes = f"--set text={root}/text --set train=16 --set val=4 --set test=4"
    demo = f"--set simulator={{text:~{root}/text,~sessions:~2,~train:~24,~val:~4,~test:~4,~electrodes:~32,~tuning:~1}}"
    commands = {
        "run": f"run demo {demo} --set train={{steps:~40,~batch_size:~4,~validations:~1}} --set rescorer=null "
        "--set voice=null --set lm.model_written=false",
        "new days": f"simulate {sizes} --set sessions=3 --set electrodes=32 --set tuning=1",
        "t12": f"simulate --layout t12 {sizes} --set sessions=1",
        "t15": f"simulate --layout t15 {sizes} --set sessions=1",
        "feis": "simulate --layout feis --set people=2 --set repeats=3 --set seconds=1",
        "karaone": "simulate --layout karaone --set people=1 --set repeats=3 --set seconds=1",
        "track3": "simulate --layout track3 --set people=1 --set repeats=3",
        "eeg": "prepare feis <feis>",
        "audio corpus": "prepare arctic <arctic>",
        "voice model": "train <audio~corpus> --voice aligned --set steps=2",
        "decoded": "decode <run>/corpus --split test --model <run>/models/seed0 --lm <run>/lm",
        "searched": "decode <test> --lm <run>/lm",
        "arpa": "lm export <run>/lm",
    }

    def arctic(path):
        path.mkdir()
        (path / "audio").symlink_to(samples / "arctic" / "audio")
        lines = (samples / "arctic" / "alignments.jsonl").read_text().splitlines(keepends=True)
        (path / "alignments.jsonl").write_text("".join(lines[-14:]))

    def phonemes(path, first):
        header, *lines = (samples / "intracortical" / "t15_recognized.tsv").read_text().splitlines(keepends=True)
        path.write_text(header + "".join(lines[first : first + 10]))

    def trials(path):
        rows = ["path,text,rate"]
        for number in range(20):
            np.save(root / f"{number}.npy", np.random.default_rng(number).normal(size=(250, 2)) * [1, 1 + number % 2])
            rows.append(f"{root}/{number}.npy,{['yes', 'no'][number % 2]},250")
        path.write_text("\n".join(rows))

    def lists(path):
        rows = map(json.loads, make("decoded").read_text().splitlines())
        path.write_text("\n".join(json.dumps({"id": row["id"], "texts": [row["text"], "no"]}) for row in rows))

    writers = {
        "arctic": arctic,
        "dev": lambda path: phonemes(path, 0),
        "test": lambda path: phonemes(path, 10),
        "trials": trials,
        "lists": lists,
        "rescorer": lambda path: shutil.copytree(tiny("gpt2"), path),
        "config": lambda path: path.write_text("seed: 1"),
        "eeg recording": lambda path: np.save(path, np.random.default_rng(0).normal(size=(1280, 14))),
        "envelope": lambda path: np.savez(path, decoded=np.sin(np.arange(200) / 2), rate=64),
        "wav": lambda path: soundfile.write(path, np.sin(np.arange(16000.0)) / 2, 16000),
    }

    @cache
    def make(kind):
        name, _, inside = kind.partition("/")
        if name == "samples":
            return samples / inside
        if inside:
            return make(name) / inside
        path = root / (name + SUFFIXES.get(name, ""))
        if name in writers:
            writers[name](path)
        elif name in commands:
            words = [word.replace("~", " ") for word in commands[name].split()]
            words = [str(make(word[1:].replace(">", ""))) if word[0] == "<" else word for word in words]
            assert main([*words, "--out", str(path)]) == 0
        return path

    return make
