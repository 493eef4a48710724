import gzip

import pytest

from neuro2text.errors import InputError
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
