"""Encoders. Each maps (batch, frames, inputs) and the trials' lengths to its layers' (batch, frames, width) outputs.

`lookahead` is how many later frames an output depends on, or None where there is no bound.
"""

from neuro2text.models.config import EncoderConfig
from neuro2text.models.encoders.blocks import BlockEncoder
from neuro2text.models.encoders.plugin import PluginEncoder
from neuro2text.models.encoders.recurrent import RecurrentEncoder


def build_encoder(inputs: int, config: EncoderConfig) -> BlockEncoder | PluginEncoder | RecurrentEncoder:
    if config.kind == "plugin":
        return PluginEncoder(inputs, config)
    return (RecurrentEncoder if config.kind in ("gru", "lstm") else BlockEncoder)(inputs, config)
