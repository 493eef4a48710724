import json
import resource
import stat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from neuro2text import Model, Trial
from neuro2text.cli import main
from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import write_corpus
from neuro2text.live import sources
from neuro2text.live.events import Sentence, Step
from neuro2text.live.log import SentenceLog
from neuro2text.live.terminal import Terminal

SAID = ["we need water", "i want two books"]


@pytest.fixture
def live(folder, model, say, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials = [Trial(f"t{index}", say(text), 50, session="day") for index, text in enumerate(SAID)]
    write_corpus(trials, tmp_path / "corpus", CorpusInfo(channels=model.spec.channels))
    np.save("recording.npy", np.vstack([say(text, rest=2.5) for text in SAID]))
    return lambda line: main(["live", "--model", f"{folder}/model", "--lm", f"{folder}/lm", *line.split()])


@pytest.mark.parametrize("source", ["corpus", "recording.npy"])
def test_a_replay_prints_its_sentences_and_saves_nothing(live, source, tmp_path, capsys):
    before = set(tmp_path.rglob("*"))
    assert live(f"{source} --speed inf") == 0
    assert capsys.readouterr().out.splitlines() == SAID
    assert set(tmp_path.rglob("*")) == before


def test_the_log_is_private_and_only_ever_added_to(live, tmp_path):
    for _ in range(2):
        assert live("corpus --speed inf --trials 1 --log said.jsonl") == 0
    rows = [json.loads(line) for line in (tmp_path / "said.jsonl").read_text().splitlines()]
    assert [(row["id"], row["text"]) for row in rows] == [("t0", SAID[0])] * 2
    assert stat.S_IMODE((tmp_path / "said.jsonl").stat().st_mode) == 0o600
    (tmp_path / "notes.jsonl").write_text('{"mine": 1}')
    assert live("corpus --log notes.jsonl") == 1
    assert (tmp_path / "notes.jsonl").read_text() == '{"mine": 1}'


def test_a_full_disk_leaves_no_half_line_in_the_log(tmp_path, caplog):
    log, limits = SentenceLog(tmp_path / "said.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000_000, limits[1]))
    try:
        log.show(Sentence("water " * 2_000_000, 0, 1, "marker"), 0)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    log.show(Sentence("thank you", 1, 2, "marker"), 0)
    assert json.loads(log.path.read_text())["text"] == "thank you"
    assert "not saved" in caplog.text


def test_the_recalibrated_model_is_saved_when_asked(live):
    assert live("corpus --speed inf --recalibrate --session today --model-out today") == 0
    assert Model.load("today").sessions == ["day", "today"]
    Path("today/curves.csv").write_text("step,loss\n")
    assert live("corpus --speed inf --recalibrate --session later --model today --model-out today") == 0
    assert Model.load("today").sessions == ["day", "today", "later"]
    assert Path("today/curves.csv").read_text() == "step,loss\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("corpus --markers cues", "--markers needs --lsl"),
        ("corpus --speak", "--speak needs --web"),
        ("corpus --speed 0", "above 0"),
        ("corpus --silence nan", "above 0"),
        ("corpus --web 70000", "cannot listen"),
        ("corpus --model both-ways", "bidirectional"),
        ("recording.npy --rate 40", "40 Hz"),
    ],
)
def test_bad_input_is_refused_in_one_line(live, model, line, cause, capsys):
    encoder = {"kind": "gru", "width": 4, "layers": 1, "dropout": 0, "bidirectional": True}
    spec = model.spec.model_dump()
    Model(model.spec.model_validate(spec | {"model": spec["model"] | {"encoder": encoder}})).save("both-ways")
    assert live(line) == 1
    assert cause in capsys.readouterr().err.splitlines()[-1]


def test_a_replay_keeps_to_the_recording_s_clock(monkeypatch):
    clock = [0.0]
    fake = SimpleNamespace(perf_counter=lambda: sum(clock), sleep=clock.append)
    monkeypatch.setattr(sources, "time", fake)
    trials = [Trial("a", np.zeros((12, 1)), 250), Trial("b", np.zeros((5, 1)), 250)]
    times = [sum(clock) for item in sources.replay(trials, speed=2) if isinstance(item, sources.Samples)]
    assert times == pytest.approx([0.01, 0.02, 0.024, 0.034])


def test_a_terminal_shows_unsettled_words_apart_and_wipes_them_at_a_pause(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    terminal = Terminal()
    terminal.show(Step(0, ["we", "knead"], 1, None, None, None, 0), 0)
    terminal.set_paused(True)
    terminal.show(Sentence("i want water", 0, 1, "marker"), 0)
    assert capsys.readouterr().out.split("\r\x1b[K") == ["", "we \x1b[2;3mknead\x1b[0m", "i want water\n"]
