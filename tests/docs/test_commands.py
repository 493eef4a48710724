"""Runs the commands in the docs' fenced blocks, page by page, on tiny inputs."""

import re
import shlex
import shutil
from itertools import chain
from pathlib import Path

import pytest

from neuro2text.cli import main, parse
from neuro2text.rescoring.options import DEFAULT_RESCORER

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("recipes/*/README.md"))]
# The names that stand for each kind of input, unless an earlier command on the page made a file of that name.
NAMES = {
    "text": "english.txt letters.txt messages/ TEXT... text/*.txt.xz SAMPLES/text/aac.txt.xz PATH/english.txt",
    "run": "RUN OTHER_RUN",
    "run/corpus": "CORPUS corpus DEV TEST REFERENCES INPUT",
    "run/models/seed0": "MODEL model",
    "run/lm": "LM",
    "run/settings.yaml": "SETTINGS",
    "t12": "~/Downloads/competitionData",
    "t15": "hdf5_data_final ~/Downloads/hdf5_data_final",
    "eeg recording": "recording.npy",
    "envelope": "decoded.npz exp/dtu/envelope/broadband_envelopes.npz",
    "samples/recordings/test.vhdr": "run1.vhdr",
    "rescorer": "HF_NAME",
    "searched": "searched.jsonl",
    "eeg": "EEG",
    "arctic": "ARCTIC",
    "audio corpus": "AUDIO_CORPUS",
    "voice model": "VOICE_MODEL",
    "decoded": "out.jsonl other.jsonl test.jsonl seed1.jsonl seed2.jsonl seed3.jsonl",
    "lists": "lists.jsonl",
    "dev": "dev.tsv",
    "test": "test.tsv",
    "trials": "trials.csv",
    "arpa": "big.arpa.gz",
    "config": "my.yaml",
    "wav": "speech.wav",
    "samples/checkpoints/t15": "t15_pretrained_rnn_baseline",
}
KINDS = {name: kind for kind, names in NAMES.items() for name in names.split()}
SHORTENED = {
    "train": "--set steps=2 --set batch_size=4 --set validations=1",
    "train corpus --out check": "--set steps=150 --set batch_size=8",
    "seq2seq train": "--set steps=2",
    "run": "--stop-stage 1",  # each recipe has its own test of the later stages
    "run demo": "--set simulator.train=8 --set simulator.val=4 --set simulator.test=4",
    "simulate --out": "--set train=8 --set val=4 --set test=4",
    "simulate --layout t1": "--set train=8 --set val=4 --set test=4",
    "download": "--set voice=null",
    "eeg speech": "--set methods=[csp-lda] --subject 01",
    "eeg speaker": "--set published=null --set conditions=[rest]",
    "eeg words": "--subject 01 --set conditions=[heard]",
    "run precoss": "--set variants=A --set compressions=[]",
    "replay": "--trials 2",
    "live": "--speed inf",
}
ONLY_PARSED = ("--lsl", "devices=")  # these open sockets, and have their own tests
OPTIONAL = r"\[(--(?:[^][]|\[[^]]*\])*)\]"


def commands(page):
    text = "\n".join(re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)).replace("\\\n", "")
    text = re.sub(r"^recipes/(\w+)/run\.sh", r"neuro2text run \1", text, flags=re.MULTILINE)
    return re.findall(r"^neuro2text (.*)", text, re.MULTILINE)


def test_every_option_in_the_docs_exists():
    for line in chain.from_iterable(map(commands, PAGES)):
        assert parse(shlex.split(re.sub(OPTIONAL, r"\1", line), comments=True)).run


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_commands_run(page, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(inputs("rescorer"), DEFAULT_RESCORER)  # a folder of the model's name stands in for it
    kinds = KINDS | {"adaptation.md": {"CORPUS": "new days"}}.get(page.name, {})
    for line in commands(page):
        if any(mark in line for mark in ONLY_PARSED):
            continue
        words = shlex.split(re.sub(OPTIONAL, r"\1" if "[--model" in line else "", line), comments=True)
        if page.name != "your-data.md":  # its point is that no setting is needed
            words += " ".join(extra for start, extra in SHORTENED.items() if line.startswith(start)).split()
        for place, word in enumerate(words[1:], 1):
            setting, _, name = word.rpartition("=")
            is_data = words[place - 1] == "--data" and not Path(name).exists()
            kind = (
                {"precoss": "arctic", "dtu": "samples/dtu/S01.npz"}.get(words[1], words[1])
                if is_data
                else kinds.get(name)
            )
            if kind and words[place - 1] != "--out" and not Path(name).exists():
                words[place] = f"{setting}=" * bool(setting) + str(inputs(kind))
        assert main(words) == 0, line


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name}: {path}#{anchor}"
