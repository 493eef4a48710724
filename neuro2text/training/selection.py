"""Which of a corpus's trials a model can learn from."""

import logging

from neuro2text.corpus.store import Corpus
from neuro2text.errors import InputError
from neuro2text.models.config import ModelConfig, RegressionConfig
from neuro2text.text.tokens import BLANK
from neuro2text.training.examples import Examples

logger = logging.getLogger(__name__)


def common_rate(*parts: Corpus) -> float:
    rates = [rate for part in parts for rate in part.column("rate")]
    if max(rates) > min(rates) * 1.001:
        raise InputError(f"{parts[0].path}: its trials have different rates, {min(rates):g} and {max(rates):g} Hz")
    return min(rates)


def rows_with_target(corpus: Corpus, config: RegressionConfig) -> list[int]:
    return [row for row, value in enumerate(corpus.column("text" if config.audio == "tts" else "audio_rate")) if value]


def usable_examples(corpus: Corpus, split: str, config: ModelConfig) -> Examples:
    """The trials that have what each head learns from."""
    trials, head = corpus.select(split), config.head
    examples = Examples(trials, [()] * len(trials)) if head.kind == "none" else Examples.of(trials, head.units)
    if config.regression is None:
        return examples
    kept = rows_with_target(examples.corpus, config.regression)
    needed = "text" if config.regression.audio == "tts" else "audio"
    if len(examples) and not kept and split == "train":
        hint = "; --voice tts synthesises it from the prompts" * (needed == "audio")
        raise InputError(f"{corpus.path}: its training trials have no {needed}{hint}")
    if len(kept) < len(examples):
        logger.warning("%d %s trials have no %s, and are left out", len(examples) - len(kept), split, needed)
    return examples.take(kept)


def training_examples(corpus: Corpus, config: ModelConfig) -> Examples:
    examples = usable_examples(corpus, "train", config)
    if not (len(examples) if config.head.kind == "none" else any(examples.labels)):
        raise InputError(f"{corpus.path}: there are no labelled trials in its train split")
    if any(BLANK in labels for labels in examples.labels):
        raise InputError(f"{corpus.path}: its labels hold {BLANK}, which is CTC's own token")
    return examples
