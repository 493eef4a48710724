import json

import pytest
from bs4 import BeautifulSoup

from neuro2text.cli import main
from neuro2text.report.blocks import Alignment, Listing, Notice, Picture, Score, Section, Sound, Table
from neuro2text.report.page import word_pairs, write_page
from neuro2text.report.plots import figure

MARKUP = '"><script>alert(1)</script> $\\frac{$ {{ 7 * 7 }}'


def test_text_stays_text_in_every_block_and_nothing_is_fetched(tmp_path):
    with figure(tmp_path / "plot.png") as drawing:
        drawing.subplots().set_yticks([0], [MARKUP])
    (tmp_path / "sound.wav").write_bytes(b"RIFF")
    blocks = [
        MARKUP,
        Notice(MARKUP),
        Table([MARKUP, "score"], [[MARKUP, Score(1.26, (1, 2))], [None, 0.000123]], MARKUP),
        Picture(tmp_path / "plot.png", MARKUP),
        Sound(tmp_path / "sound.wav", MARKUP),
        Alignment(MARKUP, [MARKUP], [MARKUP]),
        Listing(MARKUP, MARKUP),
    ]
    write_page(tmp_path / "page.html", MARKUP, MARKUP, [MARKUP], [Section(MARKUP, blocks), Section("Empty", [])])
    page = BeautifulSoup((tmp_path / "page.html").read_text(), "html.parser")
    assert not page.find("script")
    assert page.get_text().count(MARKUP) == 18
    assert [tag["src"][:11] for tag in page.select("[src]")] == ["data:image/", "data:audio/"]
    assert all(text in page.get_text() for text in ("1.3 1.0 to 2.0", "0.000123"))
    assert "Empty" not in page.get_text()


def test_words_are_aligned_with_gaps():
    pairs = word_pairs(Alignment("", ["i", "want", "some", "cold", "water"], ["oh", "i", "want", "sum", "cold"]))
    assert list(pairs) == [("", "oh"), ("i", "i"), ("want", "want"), ("some", "sum"), ("cold", "cold"), ("water", "")]


def saved_run(folder, wrong, sentence="we go"):
    """The files that a text recipe's run has had since format version 1."""
    folder.mkdir()
    rows = [
        {"id": str(n), "sentence": sentence, "text": "we no" if n in wrong else sentence}
        | {"phonemes": "W IY", "reference_phonemes": "W IY"}
        for n in range(40)
    ]
    results = {"recipe": "t15", "simulated": False, "rule": "english", "config": {"train": {"steps": len(wrong)}}}
    (folder / "predictions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "neuro2text.json").write_text(json.dumps({"format": "recipe run", "version": 1, "recipe": "t15"}))
    return str(folder)


def test_runs_are_compared_with_the_first(tmp_path, capsys):
    wrong = {"base": range(20), "better": range(4), "lucky": range(2, 21)}
    runs = [saved_run(tmp_path / name, trials) for name, trials in wrong.items()]
    runs.append(saved_run(tmp_path / "other", (), sentence="other words"))
    assert main(["report", *runs, "--out", str(tmp_path / "page.html")]) == 0
    lines = {line.partition(":")[0]: line for line in capsys.readouterr().out.splitlines() if "WER" in line}
    assert lines.keys() == {"better", "lucky"}
    assert ": -20 (" in lines["better"]
    assert (lines["better"].split(": ")[-1], lines["lucky"].split(": ")[-1]) == ("better", "no clear difference")
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("train.steps", "other shares no scored trial"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("missing", "no such"), (".", "not a neuro2text"), ("run --out run/results.json", "name an .html file")],
)
def test_bad_runs_get_one_line(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    saved_run(tmp_path / "run", ())
    assert main(["report", *arguments.split()]) == 1
    assert cause in capsys.readouterr().err
