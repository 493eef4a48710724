"""Language-model text: files, folders of them and `datasets` corpora, as normalised sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from neuro2text.corpus.trial import split_name
from neuro2text.errors import InputError, reading
from neuro2text.io.output import MANIFEST
from neuro2text.io.tables import JSON_SUFFIXES, read_rows, suffixes
from neuro2text.io.text_files import read_blocks, read_text
from neuro2text.text.normalise import Rule, normalise_lines

ROWS_AT_A_TIME = 20_000
HUB_PREFIX = "hf:"
# A full stop ends a sentence before a capital, unless it follows an initial or a title.
_SENTENCE_END = re.compile(
    r"""[.!?](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Mt|Jr|Sr|vs)\.)(?<!\bMrs\.)(?<!\bProf\.)"""
    r"""["')\u201d\u2019]* +(?=["'(\u201c]?[A-Z])"""
)


def sentence_blocks(sources: Sequence[Path], rule: Rule) -> Iterator[str]:
    """Many normalised sentences at a time, one a line."""
    for source in sources:
        for block in _blocks(source):
            yield split_sentences(block, rule)


def excluded_lines(sentences: Iterable[str], rule: Rule) -> str:
    """Sentences to leave out, both whole and cut as the text will be."""
    text = "\n".join(sentences)
    return f"{split_sentences(text, rule)}\n{normalise_lines(text, rule)}".strip()


def split_sentences(text: str, rule: Rule) -> str:
    return normalise_lines(_SENTENCE_END.sub("\n", text), rule)


def _blocks(source: Path) -> Iterator[str]:
    if (source / MANIFEST).exists():
        yield "\n".join(_corpus_sentences(source, {"train"}))
    elif str(source).startswith(HUB_PREFIX) or any(
        (source / name).exists() for name in ("state.json", "dataset_dict.json")
    ):
        yield from _dataset_blocks(source)
    elif source.is_dir():
        for path in sorted(source.iterdir()):
            if not path.name.startswith("."):
                yield from _blocks(path)
    elif ".arpa" in suffixes(source):
        raise InputError(f"{source}: this is a language model, not text; read it with `neuro2text lm import`")
    elif _is_table(source):
        yield "\n".join(_table_sentences(source, training=True))
    else:
        yield from read_blocks(source)


def _dataset_blocks(source: Path) -> Iterator[str]:
    """The `text` or `sentence` column of a saved or named data set; only `train` where there are splits."""
    import datasets
    from huggingface_hub import dataset_info

    from neuro2text.io.hub import asking_hub

    with reading(source, "a datasets corpus"):
        if source.exists():
            data = datasets.load_from_disk(str(source))
        else:
            name, *config = str(source).removeprefix(HUB_PREFIX).split(":")
            if not Path(name).exists():
                with asking_hub(name, "data set"):
                    dataset_info(name)
            data = datasets.load_dataset(name, *config, split="train", streaming=True)
        if isinstance(data, datasets.DatasetDict):
            if "train" not in data:
                raise ValueError("it has no train split")
            data = data["train"]
        for rows in data.iter(ROWS_AT_A_TIME):
            if (column := rows.get("text", rows.get("sentence"))) is None:
                raise ValueError("it has no text or sentence column")
            yield "\n".join(filter(None, column))


def listed_sentences(source: Path) -> list[str]:
    """Sentences to leave out: a corpus's val and test splits, the references in a decoder input, or a file's lines."""
    if source.is_dir():
        return _corpus_sentences(source, {"val", "test"})
    if source.suffix.lower() == ".npz":
        import numpy as np

        with reading(source, "an .npz file with sentences"), np.load(source) as arrays:
            return [str(sentence) for sentence in arrays["sentences"]]
    return _table_sentences(source) if _is_table(source) else read_text(source).split("\n")


def _is_table(path: Path) -> bool:
    return bool(suffixes(path) & {".tsv", ".csv", ".xlsx", *JSON_SUFFIXES})


def _table_sentences(path: Path, training: bool = False) -> list[str]:
    """For `training`, rows that a split column holds out are left out."""
    rows = read_rows(path, ["sentence", "text"])
    if training:
        rows = [row for row in rows if split_name(str(row.get("split", ""))) not in ("val", "test")]
    if not (sentences := [str(text) for row in rows if (text := row.get("sentence", row.get("text")))]):
        raise InputError(f"{path}: it has no sentence or text column{', or only held-out rows' * training}")
    return sentences


def _corpus_sentences(folder: Path, splits: set[str]) -> list[str]:
    from neuro2text.corpus.store import Corpus

    corpus = Corpus.open(folder)
    return [
        text
        for text, split in zip(corpus.column("text"), corpus.column("split"), strict=True)
        if text and split in splits
    ]
