import gzip

import pytest

from neuro2text.errors import InputError
from neuro2text.io.output import check_folder, output_file, output_folder
from neuro2text.io.tables import read_table

ROWS = [{"id": "1", "sentence": "Caf\u00e9, please"}, {"id": "2", "sentence": "No"}]
CLEAN = "id\tsentence\n1\tCaf\u00e9, please\n2\tNo\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        'My study\n\nID,Sentence\n1,"Caf\u00e9, please"\n,\n2, No\n'.encode(),
        CLEAN.replace("\t", ";").encode(),
    ],
)
def test_tables_as_people_save_them(tmp_path, saved):
    (tmp_path / "table.csv").write_bytes(saved)
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress(saved))
    assert read_table(tmp_path / "table.csv", ["sentence"]) == ROWS
    assert read_table(tmp_path / "table.csv.gz", ["sentence"]) == ROWS


def test_an_unquoted_separator_is_named(tmp_path):
    (tmp_path / "table.csv").write_text("id,sentence\n1,Yes, please\n")
    with pytest.raises(InputError, match="line 2: more cells than columns"):
        read_table(tmp_path / "table.csv", ["sentence"])


def test_a_failed_write_keeps_the_earlier_result(tmp_path):
    (tmp_path / "out.txt").write_text("earlier")
    with pytest.raises(ZeroDivisionError), output_file(tmp_path / "out.txt") as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_folders_replace_only_their_own_files(tmp_path):
    for name in ("old", "new"):
        with output_folder(tmp_path / "out", "thing", 2) as draft:
            (draft / name).touch()
        (tmp_path / "out" / f"notes on {name}").touch()
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "new",
        "notes on old",
        "notes on new",
        "neuro2text.json",
    }
    with pytest.raises(InputError, match="not a neuro2text thing"), output_folder(tmp_path, "thing", 2):
        pass
    with pytest.raises(InputError, match="needs a newer"):
        check_folder(tmp_path / "out", "thing", 1)
