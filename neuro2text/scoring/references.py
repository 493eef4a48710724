"""Reference sentences, from a corpus or from any decoder input."""

from pathlib import Path

from neuro2text.decoding.inputs import checked, read_input, reference_of
from neuro2text.decoding.utterances import Utterance, Utterances
from neuro2text.io.tables import read_rows


def read_references(path: Path) -> Utterances:
    if path.suffix.lower() == ".npz":
        return read_input(path)
    if path.is_dir():
        from neuro2text.corpus.store import Corpus

        corpus = Corpus.open(path)
        columns = map(corpus.column, ("id", "text", "phonemes", "session", "split", "condition"))
        items = [
            Utterance(
                name,
                sentence=text,
                reference_phonemes=phonemes,
                labels=dict(zip(("session", "split", "corpus"), labels, strict=True)),
            )
            for name, text, phonemes, *labels in zip(*columns, strict=True)
        ]
    else:
        rows = read_rows(path, ["sentence", "text"])
        items = [reference_of({"sentence": row.get("text"), **row}, number) for number, row in enumerate(rows)]
    return checked(Utterances(str(path), "candidates", items))
