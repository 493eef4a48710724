import json

import openpyxl
import pytest

from neuro2text.decoding.hotwords import read_hotwords
from neuro2text.errors import InputError
from neuro2text.io import text_files
from neuro2text.io.config import load_config
from neuro2text.io.tables import parse_number, read_rows
from neuro2text.lm.sources import listed_sentences, sentence_blocks
from neuro2text.training.config import TrainConfig


def test_a_config_as_people_type_it(tmp_path):
    (tmp_path / "base.yaml").write_text("optimiser:\n  eps: 0.5\n")
    (tmp_path / "typed.yaml").write_text("Max-Minutes:\u00a02,5\nOptimiser:\n\tKind: Adam\n\tLR: 0,003\n")
    config = load_config(TrainConfig, tmp_path / "typed.yaml", ["device=CPU"], tmp_path / "base.yaml")
    expected = {"max_minutes": 2.5, "device": "cpu", "optimiser": {"kind": "adam", "lr": 0.003, "eps": 0.5}}
    assert config.model_dump(exclude_defaults=True) == expected
    with pytest.raises(InputError, match="max_minutes"):
        load_config(TrainConfig, None, ["max_minutes=1,000"])


@pytest.mark.parametrize("typed", ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u00a0234,5", "1'234.5", "1.2345E3"])
def test_numbers_in_any_locale(typed):
    assert parse_number(typed, "start") == 1234.5


def test_workbooks_and_json_arrays_give_a_tables_rows(tmp_path):
    rows = [{"id": "1", "text": 'Say "yes"'}, {"id": "2", "text": "No"}]
    book = openpyxl.Workbook()
    for row in (["My study"], [], ["ID", "Text"], [1, 'Say "yes"'], [2, "No"]):
        book.active.append(row)
    book.save(tmp_path / "rows.xlsx")
    (tmp_path / "rows.json").write_text(json.dumps(rows, indent=2))
    assert read_rows(tmp_path / "rows.xlsx", ["text"]) == read_rows(tmp_path / "rows.json", ["text"]) == rows


def test_utf_16_longer_than_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "BLOCK_BYTES", 16)
    (tmp_path / "text.txt").write_bytes(("caf\u00e9\r\n" * 20).encode("utf-16"))
    assert text_files.read_text(tmp_path / "text.txt") == "caf\u00e9\n" * 20


@pytest.mark.parametrize(
    "saved",
    [
        "Names\nWord;Phonemes\nSiobhan;SH AH V AO N\nNew York;\n",
        "phonemes,checked,word\r\nSH AH V AO N,yes,Siobhan\r\n,no,New York\r\n",
        "SH AH V AO N\tSiobhan\n\tNew York\n",
    ],
)
def test_hotword_columns_in_any_order(tmp_path, saved):
    (tmp_path / "hotwords.csv").write_text(saved)
    assert read_hotwords(tmp_path / "hotwords.csv") == ("Siobhan\tSH AH V AO N", "New York")


def test_a_tables_held_out_rows_never_reach_the_language_model(tmp_path):
    (table := tmp_path / "trials.csv").write_text("text,split\nyes,train\nno,Validation\nstop,test\ngo,\n")
    assert "".join(sentence_blocks([table], "english")).split() == ["yes", "go"]
    assert listed_sentences(table) == ["yes", "no", "stop", "go"]


def test_a_section_that_is_given_twice_is_not_dropped_in_silence(tmp_path):
    (tmp_path / "twice.yaml").write_text("optimiser: {lr: 0.1}\nsteps: 5\noptimiser: {eps: 0.5}\n")
    with pytest.raises(InputError, match="line 3: optimiser is given twice"):
        load_config(TrainConfig, tmp_path / "twice.yaml")
