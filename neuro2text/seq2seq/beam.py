"""Beam search over the decoder's words."""

import torch
from torch import Tensor

from neuro2text.seq2seq.network import END, Network
from neuro2text.seq2seq.symbols import Heard

EXTRA_WORDS = 4  # that a sentence may have beyond those heard


def beam_search(network: Network, vectors: Tensor, heard: Heard, width: int) -> list[tuple[float, list[int]]]:
    """The `width` likeliest word sequences for one heard sentence, best first, with their log probabilities.

    `vectors` is (vocabulary, network width): every word's vector.
    """
    memory = network.encode(heard)
    written = torch.full((1, 1), END, device=vectors.device)  # (beams, words so far)
    scores = vectors.new_zeros(1)
    finished: list[tuple[float, list[int]]] = []
    for _ in range(int(heard.word_numbers.max()) + EXTRA_WORDS + 1):
        beams = len(written)
        states = network.decode(vectors[written], memory.expand(beams, -1, -1), heard.word_numbers.expand(beams, -1))
        totals = scores[:, None] + (states[:, -1] @ vectors.T + network.log_frequencies).log_softmax(-1)
        finished += zip(totals[:, END].tolist(), written[:, 1:].tolist(), strict=True)
        finished = sorted(finished, reverse=True)[:width]
        totals[:, END] = -torch.inf
        scores, best = totals.flatten().topk(min(width, totals.numel() - beams))
        if len(finished) == width and scores[0] < finished[-1][0]:  # scores only fall
            break
        written = torch.cat([written[best // len(vectors)], best[:, None] % len(vectors)], dim=1)
    return finished
