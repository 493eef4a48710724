"""The project's own training loop, for a model that lives only as long as its fold."""

import logging
from collections.abc import Iterable
from pathlib import Path

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.io.drafts import scratch_folder
from neuro2text.models.model import Model
from neuro2text.training.config import TrainConfig


def fit_model(trials: Iterable[Trial], info: CorpusInfo, config: TrainConfig, source: Path | None = None) -> Model:
    """Give it no test trial: it then cannot reach the statistics, the weights or the choice among them."""
    from neuro2text.training.train import logger, train  # Lightning takes seconds to import

    level = logger.level
    logger.setLevel(logging.ERROR)  # its advice is for a model that is kept, and learning nothing is a result here
    try:
        with scratch_folder() as folder:
            stored = write_corpus(trials, folder / "trials", info).path
            return train(Corpus.open(stored, made_from=source), folder / "model", config)
    finally:
        logger.setLevel(level)
