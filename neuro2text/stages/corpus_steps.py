"""The first stage of most recipes: a corpus and its summary."""

import logging
from functools import partial
from pathlib import Path

from neuro2text.corpus.readers.source import Source
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.summary import format_summary, summarise_corpus
from neuro2text.io.output import write_json
from neuro2text.stages.task import Task

SUMMARY = "corpus_summary.json"

logger = logging.getLogger(__name__)


def corpus_task(source: Source | None, reader: str | None, corpus: Path, out: Path) -> Task:
    """Without a source, `corpus` is the user's own, and is used in place."""
    summary = out / SUMMARY
    if source is None:
        return Task("corpus", partial(describe, corpus, summary), None, [corpus], [summary])
    return Task("corpus", partial(prepare, source, corpus, summary), reader, source.files, [corpus, summary])


def prepare(source: Source, corpus: Path, summary: Path) -> None:
    write_corpus(source.trials, corpus, source.info)
    describe(corpus, summary)


def describe(corpus: Path, out: Path) -> None:
    summary = summarise_corpus(Corpus.open(corpus))
    write_json(out, summary)
    logger.info("%s", format_summary(summary))
