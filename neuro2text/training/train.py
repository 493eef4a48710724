"""From a corpus to a saved model."""

import json
import logging
import time
from contextlib import suppress
from pathlib import Path

import torch
import xxhash
import yaml

from neuro2text.corpus.store import Corpus
from neuro2text.errors import InputError, import_extra
from neuro2text.features.raw_config import RawSpec
from neuro2text.io.output import check_replaceable
from neuro2text.models.config import ModelSpec, sized
from neuro2text.models.labels import token_set
from neuro2text.models.model import FORMAT, WEIGHTS_FILE, Model
from neuro2text.training.base import beside_base, load_base
from neuro2text.training.classifier import train_classifier, wants_classifier
from neuro2text.training.config import CONFIG_FILE, NO_AUGMENTATION, SUMMARY_FILE, TrainConfig
from neuro2text.training.examples import Batches, Examples
from neuro2text.training.first_weights import fit_normaliser, fit_projection
from neuro2text.training.hardware import fit, uses_bf16
from neuro2text.training.loop import Loop
from neuro2text.training.raw import framed
from neuro2text.training.selection import common_rate, training_examples, usable_examples
from neuro2text.training.sizing import fill_sizes
from neuro2text.training.state import CURVES_FILE, RunState
from neuro2text.training.targets import fit_scale, with_speech
from neuro2text.voice.options import DEFAULT_TTS_VOICE

ERROR_NAMES = {"phonemes": "PER", "characters": "CER", "words": "WER"}
PLATEAU_ERROR = 65.0  # about what guessing common tokens earns
OVERFIT_STEPS, OVERFIT_ERROR = 400, 5.0

logger = logging.getLogger(__name__)


def train(corpus: Corpus, out: Path, config: TrainConfig | None = None, started: float | None = None) -> Model:
    """Trains on the train split, and keeps the weights that do best on the val split. Resumes a run that was stopped.

    `started` is the `time.time()` from which `max_minutes` counts.
    """
    base, config = load_base(config or TrainConfig())
    if (voice := config.model.regression) and voice.audio != "tts" and voice.tts_voice != DEFAULT_TTS_VOICE:
        raise InputError("model.regression.tts_voice does not apply to recorded audio")
    if wants_classifier(corpus, config):
        return train_classifier(corpus, Path(out), config, started)
    with framed(corpus, config, base) as (corpus, config, raw):
        examples, val = training_examples(corpus, config.model), usable_examples(corpus, "val", config.model)
        return _train(examples, val, Path(out), config, started, raw, base)


def overfit(corpus: Corpus, out: Path, config: TrainConfig, trials: int, started: float | None = None) -> Model:
    """Checks that the model can learn a few trials by heart, with nothing to hold it back."""
    if trials < 1:
        raise InputError(f"--overfit {trials}: give at least one trial")
    if config.base or config.model.head.kind == "none":
        raise InputError("--overfit checks the token head, which this config does not train")
    steps = config.steps or max(OVERFIT_STEPS, 4 * trials)
    config = config.model_copy(update={"augment": NO_AUGMENTATION, "steps": steps})
    with framed(training_examples(corpus, config.model).spread(trials).corpus, config) as (corpus, config, raw):
        examples = training_examples(corpus, config.model)
        model = _train(examples, examples, Path(out), config, started, raw)
        error = examples.error_rate(model)
    outcome = f"{len(examples)} trials: {ERROR_NAMES[model.units]} {error:.1f}% on them"
    if error > OVERFIT_ERROR:
        raise InputError(f"{corpus.path}: the model did not fit {outcome}; check the labels, optimiser.lr and steps")
    logger.info("The model fits %s", outcome)
    return model


def _train(
    examples: Examples,
    val: Examples,
    out: Path,
    asked: TrainConfig,
    started: float | None,
    raw: RawSpec | None,
    base: Model | None = None,
) -> Model:
    started = started or time.time()
    check_replaceable(out, FORMAT)
    rate = common_rate(examples.corpus, val.corpus)
    if asked.tensorboard:
        import_extra("tensorboard", "tensorboard")
    checkpoint = _checkpoint_path(out, asked, examples, val)
    state = RunState.load(checkpoint) if checkpoint.exists() else None
    config = TrainConfig.model_validate(state.config) if state else fill_sizes(asked, examples, rate)
    if (plugin := config.model.encoder.path) != asked.model.encoder.path:
        raise InputError(f"{checkpoint}: it names the code {plugin}, and these settings do not; delete it")
    torch.manual_seed(config.seed)
    model = beside_base(base, examples, config.model) if base else _new_model(examples, config, rate, raw)
    fitting, short = examples.that_fit(model)
    if len(fitting) < config.devices * config.nodes:
        raise InputError(f"{examples.corpus.path}: it has fewer training trials than there are processes")
    val = val.spread(config.validation_trials)
    if config.model.regression:
        fitting, val = with_speech([fitting, val], config.model.regression, asked.tts_cache)
        fit_scale(model.regression_head, fitting)
    if state:
        model.network.load_state_dict(state.weights)
        logger.info("Resuming from step %d", state.step)
    else:
        config = config.model_copy(update={"precision": "bf16" if uses_bf16(config, model.parameter_count) else "fp32"})
        state = RunState(config.model_dump(mode="json"))
        if config.base is None:
            fit_normaliser(model, examples)
            fit_projection(model, fitting)
    logger.info("Training %s parameters on %d trials", f"{model.parameter_count:,}", len(fitting))
    if not len(val):
        logger.warning("There are no labelled val trials, so the last weights are kept")
    if state.step < sized(config.steps):
        state.seconds += time.time() - started
        batches = Batches(fitting, model, sized(config.batch_size), config.seed)
        if not fit(Loop(model, batches, val, state, checkpoint), config):
            return model
    return _save(model, checkpoint, out, {"trials": len(fitting), "too_short": short})


def _checkpoint_path(out: Path, config: TrainConfig, *parts: Examples) -> Path:
    """Named after the data and the settings, so that a run neither resumes nor overwrites another one."""
    settings = config.model_dump_json(exclude={"checkpoint_seconds", "tensorboard", "tts_cache"})
    settings += xxhash.xxh3_64_hexdigest((config.base / WEIGHTS_FILE).read_bytes()) if config.base else ""
    key = xxhash.xxh3_64_hexdigest("".join([settings, *(part.corpus.fingerprint for part in parts)]).encode())
    return Path(f"{out.resolve()}.unfinished") / f"{key}.pt"


def _new_model(examples: Examples, config: TrainConfig, rate: float, raw: RawSpec | None) -> Model:
    info, sessions = examples.corpus.info, tuple(examples.corpus.sessions)
    tokens = () if config.model.head.kind == "none" else token_set(examples.labels, config.model.head.units)
    facts = {"rate": rate, "channels": info.channels, "simulated": info.simulated, "raw": raw}
    return Model(ModelSpec.model_validate(facts | {"sessions": sessions, "tokens": tokens, "model": config.model}))


def _save(model: Model, checkpoint: Path, out: Path, facts: dict[str, object]) -> Model:
    state = RunState.load(checkpoint)  # from disk, because other processes may have done the training
    model.network.load_state_dict(state.best_weights or state.weights)
    summary = facts | {
        "parameters": model.parameter_count,
        "steps": state.step,
        "kept_step": state.best_step or state.step,
        "val_error": state.best_error,
        "val_regression": state.best_regression,
        "seconds": state.seconds,
        "processor_seconds": state.processor_seconds,
        "loading_share": state.loading_seconds / state.step_seconds,
    }
    config = yaml.safe_dump(state.config, sort_keys=False)
    model.save(out, {CONFIG_FILE: config, SUMMARY_FILE: json.dumps(summary, indent=2), CURVES_FILE: state.curves_csv()})
    for path in (checkpoint, checkpoint.with_name(CURVES_FILE), *checkpoint.parent.glob(f".draft-*-{checkpoint.name}")):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # another run's checkpoint stays
        checkpoint.parent.rmdir()
    score = "" if state.best_error is None else f", val {ERROR_NAMES[model.units]} {state.best_error:.1f}%"
    score += "" if state.best_regression is None else f", val regression loss {state.best_regression:.3f}"
    logger.info("Saved %s: %d steps in %.0f s%s", out, state.step, state.seconds, score)
    if state.best_error is not None and state.best_error > PLATEAU_ERROR:
        logger.warning("The model has learned little. Give it more time or trials, or check the data with --overfit 8")
    return Model.load(out, trust_encoder=model.spec.model.encoder.path)
