"""A trained model that stays as it is, and gains a regression head."""

from neuro2text.errors import InputError, naming
from neuro2text.io.config import parse_config
from neuro2text.models.config import ModelConfig
from neuro2text.models.model import Model
from neuro2text.training.config import TrainConfig
from neuro2text.training.examples import Examples


def load_base(config: TrainConfig) -> tuple[Model | None, TrainConfig]:
    """The base model, if there is one, and a config in which all of `model` but the regression head is the base's."""
    if config.base is None:
        return None, config
    base, regression = Model.load(config.base, config.model.encoder.path), {"regression": config.model.regression}
    if base.spec.phrases:
        raise InputError(f"{config.base}: a classifier has no network to add a voice to; train without --base")
    model = base.spec.model.model_copy(update=regression)
    if not config.model.regression or config.model not in (model, ModelConfig().model_copy(update=regression)):
        raise InputError(f"{config.base}: a base model needs --voice or model.regression, and nothing else under model")
    return base, config.model_copy(update={"model": parse_config(ModelConfig, model.model_dump(), config.base)})


def beside_base(base: Model, examples: Examples, config: ModelConfig) -> Model:
    """A copy of `base` in which only a fresh regression head can learn."""
    with naming(examples.corpus.path):
        base.batch([examples.corpus[0]], labelled=False)  # refuses another rate or channel count
        if unknown := {label for labels in examples.labels for label in labels} - set(base.tokens):
            raise InputError(f"the base model has no token {min(unknown)!r}")
    simulated = base.spec.simulated or examples.corpus.info.simulated
    model = Model(base.spec.model_copy(update={"model": config, "simulated": simulated}))
    kept = {name: value for name, value in base.weights.items() if not name.startswith("regression.")}
    model.network.load_state_dict(kept, strict=False)
    model.network.requires_grad_(False)
    model.regression_head.requires_grad_(True)
    return model
