import json

import numpy as np
import pytest
import soundfile
from scipy.optimize import linear_sum_assignment

from neuro2text.cli import main
from neuro2text.errors import InputError
from neuro2text.precoss.onsets import mark_onsets, match_by_chance, match_onsets

ONSETS = np.cumsum(np.random.default_rng(0).uniform(0.14, 0.32, 60))


def swells(rate):
    """An envelope that touches zero at each of ONSETS, and is silent for a second after them."""
    time = np.arange(0, ONSETS[-1] + 1, 1 / rate)
    return np.abs(np.sin(np.pi * np.interp(time, ONSETS, np.arange(len(ONSETS)))))


@pytest.mark.parametrize("rate", [64, 1000, 16000])
def test_planted_onsets_are_found_at_any_rate_and_silence_is_left_alone(rate):
    marked = mark_onsets(swells(rate), rate)
    assert match_onsets(marked, ONSETS).scores["f1"] > 90
    assert match_by_chance(marked, ONSETS, ONSETS[-1] + 1).scores["f1"] < 55
    assert marked[-1] < ONSETS[-1] + 0.05


def test_scale_and_offset_do_not_matter():
    assert mark_onsets(1e-6 * swells(64) - 3, 64) == pytest.approx(mark_onsets(swells(64), 64), abs=0.001)
    assert not len(mark_onsets(np.ones(640), 64))


def test_matching_finds_the_most_pairs():
    generator = np.random.default_rng(0)
    for _ in range(50):
        marked, true = generator.uniform(0, 1, 12), generator.uniform(0, 1, 9)
        near = abs(marked[:, None] - true) <= 0.05
        assert match_onsets(marked, true).hits == near[linear_sum_assignment(near, maximize=True)].sum()


@pytest.mark.parametrize(
    ("envelope", "rate", "cause"), [(np.full(99, np.nan), 64, "NaN"), (np.ones(99), 4, "samples a"), ([1], 64, "shape")]
)
def test_unusable_envelopes_are_refused(envelope, rate, cause):
    with pytest.raises(InputError, match=cause):
        mark_onsets(envelope, rate)


def test_the_command_reads_arrays_tables_and_audio(tmp_path, monkeypatch, capsys):
    def lines(*arguments):
        assert main(["onsets", *arguments]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    monkeypatch.chdir(tmp_path)
    envelope = swells(64)
    expected = pytest.approx(mark_onsets(envelope, 64).tolist(), abs=0.002)
    np.savez("decoded.npz", envelope=0 * envelope, decoded=[envelope, envelope], rate=64)
    np.savetxt("table.csv", np.column_stack([-envelope, envelope]), delimiter=";", header="x;Envelope", comments="")
    soundfile.write("speech.wav", 0.5 * swells(8000) * np.sin(0.5 * np.arange(len(swells(8000)))), 8000)
    (tmp_path / "true.csv").write_text("Onset;syllable\n" + "".join(f"{t:.3f};a\n".replace(".", ",") for t in ONSETS))

    assert [row["onsets"] for row in lines("decoded.npz", "--key", "decoded")] == [expected, expected]
    assert lines("table.csv", "--rate", "64") == [{"id": "table.csv", "onsets": expected}]
    assert lines("speech.wav", "--reference", "true.csv")[0]["recall"] > 85
    assert main(["onsets", "decoded.npz", "--key", "other"]) == 1
    assert "choose among envelope, decoded" in capsys.readouterr().err


def test_each_file_is_scored_against_its_own_times(tmp_path, monkeypatch, capsys):
    def recalls(*arguments):
        assert main(["onsets", *arguments, "--rate", "64"]) == 0
        return [json.loads(line)["recall"] for line in capsys.readouterr().out.splitlines()]

    monkeypatch.chdir(tmp_path)
    delays = {"a.npy": 0, "b.npy": 7, "c.npy": 0}
    for name, delay in delays.items():
        np.save(name, np.roll(swells(64), delay))
    lines = (f"{name},{time + delays[name] / 64}\n" for name in ("a.npy", "b.npy") for time in ONSETS)
    (tmp_path / "times.csv").write_text("audio,start\n" + "".join(lines))
    assert min(recalls("a.npy", str(tmp_path / "b.npy"), "--reference", "times.csv")) > 90
    assert main(["onsets", "c.npy", "--rate", "64", "--reference", "times.csv"]) == 1
    assert main(["onsets", "a.npy", "--rate", "64", "--out", "marks.jsonl"]) == 0
    delayed, same = recalls("b.npy", "c.npy", "--reference", "marks.jsonl")
    assert delayed < 30 and same == 100
