"""The work of each stage of a brain-to-text recipe. Heavy libraries load only when a stage is not current."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from neuro2text.corpus.simulator.config import SimulatorConfig
from neuro2text.corpus.simulator.layouts import simulate_corpus
from neuro2text.corpus.simulator.sessions import SENTENCES
from neuro2text.corpus.store import Corpus
from neuro2text.decoding.inputs import combine, read_input, save_posteriors
from neuro2text.decoding.settings import Settings
from neuro2text.errors import InputError
from neuro2text.io.drafts import scratch_folder
from neuro2text.io.output import writing
from neuro2text.io.tables import write_jsonl
from neuro2text.io.text_files import read_text
from neuro2text.stages.config import RecipeLmConfig
from neuro2text.stages.corpus_steps import describe
from neuro2text.stages.parts import Parts
from neuro2text.training.config import TrainConfig

if TYPE_CHECKING:
    from neuro2text.decoding.utterances import Utterances

logger = logging.getLogger(__name__)


def simulate(config: SimulatorConfig, corpus: Path, summary: Path) -> None:
    simulate_corpus(config, corpus)
    describe(corpus, summary)


def make_lm(config: RecipeLmConfig, parts: Parts, out: Path) -> None:
    from neuro2text.lm.build import build_lm, import_lm
    from neuro2text.lm.store import LanguageModel

    if config.path:
        logger.warning("%s is used as it is: scores are too good if it was built on the scored sentences", config.path)
        if config.path == out:
            LanguageModel.load(out)  # a fault should show now, not after training
        else:
            import_lm(config.path, out, config.build)
        return
    held_out = [text for part in parts.decoded.values() for text in part.column("text") if text]
    own = read_text(SENTENCES).split("\n") * config.model_written + parts.train.column("text") * config.prompts
    with scratch_folder() as scratch, writing(scratch):
        # Each sentence once: releases repeat their prompts, and simulated prompts are the package's sentences.
        (text := scratch / "sentences.txt").write_text("\n".join(dict.fromkeys(own)), encoding="utf-8")
        build_lm([*config.text, *[text] * bool(own)], out, config.build, held_out * config.leave_out)


def train(corpus: Corpus, out: Path, config: TrainConfig) -> None:
    from neuro2text.training import train as training

    training.train(corpus, out, config)


def encode(trials: Corpus, model: Path, out: Path, plugin: str | None) -> None:
    from neuro2text.decoding import signals
    from neuro2text.models.model import Model

    save_posteriors(signals.encode(trials, Model.load(model, trust_encoder=plugin), str(trials.path)), out)


def tune(posteriors: Sequence[Path], lm: Path, rescorer: str | None, start: Settings, out: Sequence[Path]) -> None:
    """`out` is the search's settings and, with several models, then the merger's. The rescorer comes last."""
    from neuro2text.decoding import tuning
    from neuro2text.rescoring.rescorer import Rescorer

    options = start.rescoring
    try:
        loaded = Rescorer.load(rescorer, precision=options.precision, style=options.style) if rescorer else None
    except InputError as error:
        raise InputError(f"{error}; to go on without rescoring, add --set rescorer=null") from error
    utterances = read_input(posteriors[0])
    if len(posteriors) > 1:
        tuning.tune(utterances, lm, None, start).save(out[0])
        utterances = _pooled(posteriors, lm, out[0])
    tuning.tune(utterances, lm, loaded, start).save(out[-1])


def decode(posteriors: Sequence[Path], lm: Path, rescorer: str | None, settings: Sequence[Path], out: Path) -> None:
    """Each row also has its `candidates`, and with several models what each one read, as `model_texts`."""
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.decoding.transcribe import decode_all, output_rows

    utterances = _pooled(posteriors, lm, settings[0]) if len(posteriors) > 1 else read_input(posteriors[0])
    results = decode_all(utterances, Decoder.load(lm, settings[-1], rescorer))
    rows = output_rows(utterances, results)
    for row, item, result in zip(rows, utterances, results, strict=True):
        row |= {"candidates": result.ranked.texts} | ({"model_texts": item.texts} if item.texts else {})
    write_jsonl(out, rows)


def _pooled(posteriors: Sequence[Path], lm: Path, settings: Path) -> "Utterances":
    from neuro2text.decoding.decoder import Decoder
    from neuro2text.decoding.transcribe import transcribe

    decoder = Decoder.load(lm, settings)
    return combine([transcribe(read_input(path), decoder) for path in posteriors], read_input(posteriors[0]))
