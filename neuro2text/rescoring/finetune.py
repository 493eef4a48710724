"""Fine-tunes a rescorer on a user's own text, on the very scores that rescoring uses."""

import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from neuro2text.errors import InputError, reading
from neuro2text.io.config import Config
from neuro2text.io.device import default_device
from neuro2text.io.hub import quiet_libraries
from neuro2text.io.output import check_replaceable, output_folder, write_json
from neuro2text.lm.sentences import Sentences
from neuro2text.rescoring.loading import KIND, VERSION, WHAT, load_language_model
from neuro2text.rescoring.options import DEFAULT_RESCORER, Style
from neuro2text.rescoring.rescorer import Rescorer
from neuro2text.text.normalise import Rule
from neuro2text.training.config import OptimiserConfig
from neuro2text.training.text_loop import fit_text_model

SUMMARY_FILE = "finetuning.json"
HELD_OUT_SHARE, MOST_HELD_OUT = 0.1, 300

logger = logging.getLogger(__name__)


class FinetuneConfig(Config):
    rescorer: str = DEFAULT_RESCORER
    style: Style = "sentence"
    rule: Rule = "english"
    epochs: PositiveInt = 1
    most_sentences: PositiveInt | None = None  # a random sample of a longer text
    batch_size: PositiveInt = 16
    lr: PositiveFloat = 1e-4
    seed: NonNegativeInt = 0


def finetune(texts: Sequence[Path], out: Path, config: FinetuneConfig, exclude: Iterable[str] = ()) -> dict[str, float]:
    """Writes a folder that `Rescorer.load` reads, and returns the held-out perplexity before and after."""
    check_replaceable(out, KIND)
    generator = np.random.default_rng(config.seed)
    training, held_out = _split(Sentences(texts, exclude, config.rule), config.most_sentences, generator)
    model, tokenizer = load_language_model(config.rescorer)
    with reading(config.rescorer, WHAT):
        rescorer = Rescorer(model.to(default_device()), tokenizer, config.style)  # type: ignore[arg-type]
    before = word_perplexity(rescorer, held_out)
    logger.info("Perplexity on %d held-out sentences: %.1f. Training on %d", len(held_out), before, len(training))

    per_epoch = math.ceil(len(training) / config.batch_size)
    orders = [generator.permutation(len(training)) for _ in range(config.epochs)]
    batches = [batch for order in orders for batch in np.array_split(order, per_epoch)]

    def loss(step: int) -> torch.Tensor:
        queries = rescorer.queries([training[index] for index in batches[step]])
        log_probs = torch.cat([rescorer.log_probs(pack) for pack in rescorer.packs(queries)])
        return -log_probs.sum() / sum(len(query.tokens) for query in queries)

    torch.manual_seed(config.seed)
    optimiser = OptimiserConfig(lr=config.lr, weight_decay=0.01, warmup_steps=len(batches) // 10)
    with quiet_libraries():
        fit_text_model(model, loss, len(batches), optimiser)
    after = word_perplexity(rescorer, held_out)
    summary = {"sentences": len(training), "held_out": len(held_out), "before": before, "after": after}
    with output_folder(out, KIND, VERSION) as draft, quiet_libraries():
        model.save_pretrained(draft)
        tokenizer.save_pretrained(draft)
        write_json(draft / SUMMARY_FILE, {"config": config.model_dump(), **summary})
    logger.info("Saved %s: held-out perplexity went from %.1f to %.1f", out, before, after)
    if after >= before:
        logger.warning("That is no better than %s: give more text, fewer epochs or a lower --lr", config.rescorer)
    return summary


def word_perplexity(rescorer: Rescorer, sentences: Sequence[str]) -> float:
    """For each word and sentence end, so that models with different tokenizers compare."""
    words = sum(len(sentence.split()) + 1 for sentence in sentences)
    return float(np.exp(-rescorer.score([sentences])[0].sum() / words))


def _split(sentences: Sentences, most: int | None, generator: np.random.Generator) -> tuple[list[str], list[str]]:
    """Training and held-out sentences. Every copy of a held-out sentence stays out of training."""
    drawn = generator.permutation(len(sentences))[: most + MOST_HELD_OUT if most else None]
    texts = [sentences.text(index) for index in drawn]
    distinct = sorted(set(texts))
    if len(distinct) < 2:
        raise InputError(f"{sentences.source}: fine-tuning needs at least two different sentences")
    count = min(math.ceil(HELD_OUT_SHARE * len(distinct)), MOST_HELD_OUT)
    held_out = {distinct[index] for index in generator.choice(len(distinct), count, replace=False)}
    return [text for text in texts if text not in held_out][:most], sorted(held_out)
