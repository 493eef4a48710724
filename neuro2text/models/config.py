"""What a model is made of. A size left as None is chosen by `training.sizing`; a saved model has them all."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from neuro2text.features.raw_config import RawSpec
from neuro2text.features.smoothing import SmoothingConfig
from neuro2text.io.config import Config
from neuro2text.voice.mel import MelDefinition
from neuro2text.voice.options import DEFAULT_TTS_VOICE

Share = Annotated[float, Field(ge=0, lt=1)]
Units = Literal["phonemes", "characters", "words"]
ValueT = TypeVar("ValueT")


def sized(value: ValueT | None) -> ValueT:
    if value is None:
        raise ValueError("a size is missing from the config")
    return value


def refuse_unused(config: Config, used: set[str], owner: str) -> None:
    """An option that would do nothing is an error."""
    for name, field in type(config).model_fields.items():
        if name not in used and getattr(config, name) != field.get_default(call_default_factory=True):
            raise ValueError(f"{name} does not apply to {owner}")


class InputConfig(Config):
    kind: Literal["projection", "day", "none"] = "projection"
    width: PositiveInt | None = None
    per_session: bool | None = None
    dropout: Share = 0.0

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        used = {"projection": {"width", "per_session"}, "day": {"dropout"}, "none": set()}[self.kind]
        refuse_unused(self, used | {"kind"}, f"the input layer {self.kind!r}")
        return self


class FrontEndConfig(Config):
    blocks: PositiveInt = 2  # each halves the frame rate
    width: PositiveInt = 64


class PatchConfig(Config):
    size: PositiveInt | None = None  # frames
    stride: PositiveInt | None = None
    pad: bool = True  # with padding a patch ends on its own stride; without, it starts there, as in the labs' models

    @model_validator(mode="after")
    def _no_frame_is_skipped(self) -> Self:
        if self.size and self.stride and self.size < self.stride:
            raise ValueError("size must be at least stride")
        return self


class EncoderConfig(Config):
    kind: Literal["conv", "gru", "lstm", "transformer", "conformer", "plugin"] = "conv"
    width: PositiveInt | None = None
    layers: PositiveInt | None = None
    dropout: Share | None = None
    lookahead: NonNegativeInt | None = None  # encoder frames
    kernel: PositiveInt = 6  # encoder frames of a convolution, up to and including the present one
    heads: PositiveInt = 4
    window: PositiveInt = 32  # earlier encoder frames that attention sees
    bidirectional: bool = False
    attention: Literal["none", "input", "middle", "output", "recurrence"] = "none"
    path: str | None = Field(default=None, pattern=r"^[\w.]+:\w+$")  # module:Class
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        sizes, attending = {"width", "layers", "dropout"}, {"heads", "window"}
        recurrent = sizes | {"bidirectional", "attention"} | (attending if self.attention != "none" else set())
        used = {
            "conv": sizes | {"lookahead", "kernel"},
            "transformer": sizes | attending | {"lookahead"},
            "conformer": sizes | attending | {"lookahead", "kernel"},
            "plugin": {"path", "options"},
        }.get(self.kind, recurrent)
        refuse_unused(self, used | {"kind"}, f"the encoder {self.kind!r}")
        if self.kind == "plugin" and self.path is None:
            raise ValueError("a plug-in needs its path, as module:Class")
        if "heads" in used and self.width and self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of {self.heads} heads")
        if self.attention == "middle" and self.layers == 1:
            raise ValueError("attention in the middle needs at least two layers")
        return self


class HeadConfig(Config):
    kind: Literal["ctc", "diphone", "attention", "none"] = "ctc"
    units: Units = "phonemes"
    intermediate: Share = 0.0  # share of the CTC loss that is taken at the encoder's middle layer
    layers: PositiveInt = 2  # of the attention decoder

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        used = {"kind", "units", "intermediate"} | ({"layers"} if self.kind == "attention" else set())
        refuse_unused(self, {"kind"} if self.kind == "none" else used, f"the head {self.kind!r}")
        if self.kind == "diphone" and self.units != "phonemes":
            raise ValueError("the diphone head needs phonemes as its units")
        return self


class DecoderConfig(EncoderConfig):
    """The layers between the encoder and the regression output. They run at the encoder's rate."""

    kind: Literal["conv", "gru", "lstm", "transformer", "conformer"] = "conv"
    width: PositiveInt = 128
    layers: PositiveInt = 6
    dropout: Share = 0.05
    kernel: PositiveInt = 4
    lookahead: NonNegativeInt = 3


class RegressionConfig(Config):
    target: Literal["mel", "envelope"] = "mel"  # an envelope is the trial's audio as it stands, at the signal's rate
    audio: Literal["aligned", "unaligned", "tts"] = "aligned"  # in step with the signal; at other timing; there is none
    loss: Literal["distance", "correlation"] = "distance"
    weight: PositiveFloat = 5.0  # beside the CTC loss
    decoder: DecoderConfig | None = DecoderConfig()  # None reads the encoder out linearly
    mel: MelDefinition = MelDefinition()
    tts_voice: str = DEFAULT_TTS_VOICE

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        if self.target == "envelope":  # every model stores a tts_voice, and must open if the default changes
            refuse_unused(self, {"target", "loss", "weight", "decoder", "tts_voice"}, "an envelope")
        elif self.loss == "correlation":
            raise ValueError("a correlation loss leaves the scale open, and a vocoder needs the right one")
        return self


class ModelConfig(Config):
    normalise: bool = True
    smoothing: SmoothingConfig | None = None
    input: InputConfig = InputConfig()
    front_end: FrontEndConfig | None = None
    patch: PatchConfig = PatchConfig()
    encoder: EncoderConfig = EncoderConfig()
    head: HeadConfig = HeadConfig()
    regression: RegressionConfig | None = None

    @model_validator(mode="after")
    def _heads_agree(self) -> Self:
        if self.head.kind == "none":
            if self.regression is None:
                raise ValueError("without a token head, a model needs a regression head")
            if self.regression.audio == "tts":
                raise ValueError("synthesised audio is aligned by the CTC head, so head.kind cannot be none")
            refuse_unused(self.regression, set(RegressionConfig.model_fields) - {"weight"}, "regression alone")
        return self


class ModelSpec(Config):
    """Everything but the weights."""

    rate: PositiveFloat
    channels: tuple[str, ...] = Field(min_length=1)
    sessions: tuple[str, ...] = Field(min_length=1)  # in time order
    tokens: tuple[str, ...]  # the blank comes first; none without a token head
    simulated: bool = False  # whether the training data was
    model: ModelConfig
    raw: RawSpec | None = None  # turns raw samples into the frames that `rate` and `channels` describe
    phrases: tuple[str, ...] = ()  # of a classifier, which has no network

    @property
    def signal(self) -> "RawSpec | ModelSpec":
        """The `rate` and `channels` of the recordings that the model takes."""
        return self.raw or self

    @model_validator(mode="after")
    def _head_has_tokens(self) -> Self:
        if self.tokens if self.model.head.kind == "none" else len(self.tokens) < 2:
            raise ValueError("a token head needs at least two tokens, and a model without one has none")
        return self
