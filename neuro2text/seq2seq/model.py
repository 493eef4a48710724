"""A trained encoder-decoder with its vocabulary, and the folder that holds them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file

from neuro2text.errors import reading
from neuro2text.io.config import load_config, save_config
from neuro2text.io.device import default_device
from neuro2text.io.output import check_folder, output_folder
from neuro2text.io.progress import progress
from neuro2text.seq2seq.beam import beam_search
from neuro2text.seq2seq.network import Network, NetworkConfig
from neuro2text.seq2seq.symbols import Heard

KIND, VERSION = "seq2seq model", 1
CONFIG_FILE, WORDS_FILE, WEIGHTS_FILE = "network.yaml", "words.json", "weights.safetensors"


class Entry(NamedTuple):
    word: str
    phones: Sequence[str]
    occurrences: int


class Seq2Seq:
    def __init__(self, config: NetworkConfig, entries: Sequence[Entry]) -> None:
        """`entries` starts with the end of the sentence, and goes on from the commonest word."""
        self.config, self.entries = config, entries
        network = Network(config, [entry.phones for entry in entries], [entry.occurrences for entry in entries])
        self.device = default_device()
        self.network = network.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path) -> "Seq2Seq":
        check_folder(folder, KIND, VERSION)
        with reading(folder, f"a {KIND}"):
            entries = [Entry(*row) for row in json.loads((folder / WORDS_FILE).read_bytes())]
            model = cls(load_config(NetworkConfig, folder / CONFIG_FILE), entries)
            model.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
            if not all(weight.isfinite().all() for weight in model.network.parameters()):
                raise ValueError("its weights hold NaN or infinity")
        return model

    def save(self, folder: Path) -> None:
        with output_folder(folder, KIND, VERSION) as draft:
            save_config(self.config, draft / CONFIG_FILE)
            (draft / WORDS_FILE).write_text(json.dumps(self.entries), encoding="utf-8")
            save_file(self.network.state_dict(), draft / WEIGHTS_FILE)

    @torch.no_grad()
    def candidates(self, strings: Sequence[Sequence[str]], count: int = 10) -> list[dict[str, float]]:
        """For each string of ARPAbet phones and SIL: sentences and their log probabilities, best first."""
        vectors = self.network.word_vectors(torch.arange(len(self.entries), device=self.device))
        lists = []
        for string in progress(strings, "decoding", unit="trial"):
            found = beam_search(self.network, vectors, Heard.of([string], self.device), count)
            lists.append({" ".join(self.entries[word].word for word in words): score for score, words in found})
        return lists
