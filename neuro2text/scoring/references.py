"""Reference sentences, from a corpus or from any decoder input."""

from pathlib import Path

from neuro2text.decoding.inputs import checked, read_input, read_rows, reference_of
from neuro2text.decoding.utterances import Utterance, Utterances


def read_references(path: Path) -> Utterances:
    if path.suffix.lower() == ".npz":
        return read_input(path)
    if path.is_dir():
        from neuro2text.corpus.store import Corpus

        corpus = Corpus.open(path)
        columns = map(corpus.column, ("id", "text", "phonemes", "session", "split"))
        items = [
            Utterance(name, sentence=text, reference_phonemes=phonemes, labels={"session": session, "split": split})
            for name, text, phonemes, session, split in zip(*columns, strict=True)
        ]
    else:
        rows = read_rows(path, ["sentence", "text"])
        items = [reference_of({"sentence": row.get("text"), **row}, number) for number, row in enumerate(rows)]
    return checked(Utterances(str(path), "candidates", items))
