"""The encoder-decoder. It reads phonemes and writes whole words."""

from collections.abc import Sequence
from typing import Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from neuro2text.io.config import Config
from neuro2text.seq2seq.symbols import FEATURES, Heard, word_features

END = 0  # the word that closes a sentence, and that the decoder starts from
COUNTDOWN = 3  # words before the end at which the decoder is told how near it is
STEEPEST, FLATTEST = 4.0, 0.25  # attention lost for each word of distance, in the first and last heads


class NetworkConfig(Config):
    width: PositiveInt = 128
    heads: PositiveInt = 4
    encoder_layers: PositiveInt = 2
    decoder_layers: PositiveInt = 3
    learned_words: PositiveInt = 8000  # rarer words are known by their sound and frequency alone

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class Network(nn.Module):
    """Positions are distances in words, so the decoder looks at the right heard word before it has learned anything."""

    log_frequencies: Tensor
    sounds: Tensor
    sound_weights: Tensor
    slopes: Tensor

    def __init__(self, config: NetworkConfig, pronunciations: Sequence[Sequence[str]], counts: Sequence[int]) -> None:
        """One pronunciation and count for each word, END first and then the commonest."""
        super().__init__()
        width = config.width
        self.features = nn.Parameter(torch.randn(FEATURES, width) * width**-0.5)
        self.own_vectors = nn.Parameter(torch.zeros(min(config.learned_words, len(counts)), width))
        self.countdown = nn.Embedding(2 * COUNTDOWN + 1, width)
        # SiLU also keeps torch off its fused path for inference, which reads a float mask as a Boolean one.
        layer = {"d_model": width, "nhead": config.heads, "dim_feedforward": 3 * width, "dropout": 0.0}
        style = {"activation": nn.functional.silu, "batch_first": True, "norm_first": True}
        self.encoder = nn.ModuleList(nn.TransformerEncoderLayer(**layer, **style) for _ in range(config.encoder_layers))  # type: ignore[arg-type]
        self.decoder = nn.ModuleList(nn.TransformerDecoderLayer(**layer, **style) for _ in range(config.decoder_layers))  # type: ignore[arg-type]
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        sounds = [torch.tensor(word_features(phones)) for phones in pronunciations]
        lengths = torch.tensor([len(sound) for sound in sounds])[:, None]
        padded = nn.utils.rnn.pad_sequence(sounds, batch_first=True)  # (words, features)
        slopes = STEEPEST * (FLATTEST / STEEPEST) ** torch.linspace(0, 1, config.heads)
        for name, value in [
            ("log_frequencies", (torch.tensor(counts) / sum(counts)).log()),
            ("sounds", padded),
            ("sound_weights", (torch.arange(padded.shape[1]) < lengths) / lengths.sqrt()),
            ("slopes", slopes[:, None, None]),
        ]:
            self.register_buffer(name, value, persistent=False)

    def word_vectors(self, words: Tensor) -> Tensor:
        """(words,) to (words, width): the sum of a word's sounds and, for a common word, a vector of its own."""
        weights = self.sound_weights[words]
        real, sizes = weights > 0, (weights > 0).sum(1)
        sound = nn.functional.embedding_bag(
            self.sounds[words][real],
            self.features,
            sizes.cumsum(0) - sizes,
            mode="sum",
            per_sample_weights=weights[real],
        )
        own = nn.functional.embedding(words.clamp(max=len(self.own_vectors) - 1), self.own_vectors)
        return sound + own * (words < len(self.own_vectors))[:, None]

    def encode(self, heard: Heard) -> Tensor:
        """(sentences, phones, width)."""
        summed = nn.functional.embedding_bag(heard.features.flatten(0, 1), self.features, mode="sum")
        states = summed.unflatten(0, heard.features.shape[:2]) * summed.shape[1] ** 0.5 / 2
        bias = self._attention_bias(heard.word_numbers, heard.word_numbers)
        for layer in self.encoder:
            states = layer(states, src_mask=bias)
        return self.encoder_norm(states)

    def decode(self, written: Tensor, memory: Tensor, word_numbers: Tensor) -> Tensor:
        """From the vectors of the words so far, (sentences, words, width), to a state that predicts each next word."""
        sentences, length, width = written.shape
        places = torch.arange(length, device=written.device).expand(sentences, -1)
        future = torch.ones(length, length, dtype=torch.bool, device=written.device).triu(1)
        own_bias = (self._attention_bias(places, places) / 4).masked_fill(future, -torch.inf)
        heard_bias = self._attention_bias(places, word_numbers)
        left = (word_numbers.amax(1, keepdim=True) - places).clamp(-COUNTDOWN, COUNTDOWN)  # heard words still to write
        states = written * width**0.5 + self.countdown(left + COUNTDOWN)
        for layer in self.decoder:
            states = layer(states, memory, tgt_mask=own_bias, memory_mask=heard_bias)
        return self.decoder_norm(states)

    def _attention_bias(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(sentences * heads, queries, keys), from word numbers."""
        distances = (queries[:, None, :, None] - keys[:, None, None, :]).abs()
        return (-self.slopes * distances).masked_fill(keys[:, None, None, :] < 0, -torch.inf).flatten(0, 1)
