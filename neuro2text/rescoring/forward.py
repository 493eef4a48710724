"""One forward pass over a pack, giving each of its queries a log probability."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch
from transformers import PreTrainedModel

from neuro2text.rescoring.packing import Pack

CACHED_ROWS = 4  # rows of logits that stay in a processor's cache between the passes of logsumexp


def pack_log_probs(model: PreTrainedModel, pack: Pack, end_tokens: Sequence[int]) -> torch.Tensor:
    """(queries,). A sentence may end with any of `end_tokens`; those are leaves, and take no slot."""
    steps = [
        (index, path[position - 1], query.tokens[position])
        for index, (query, path) in enumerate(zip(pack.queries, pack.paths, strict=True))
        for position in range(query.given, len(query.tokens))
    ]
    closings = [(index, path[-1]) for index, path in enumerate(pack.paths) if pack.queries[index].ends]
    owners, slots, targets = torch.tensor(steps, dtype=torch.long, device=model.device).reshape(-1, 3).T
    closed, last_slots = torch.tensor(closings, dtype=torch.long, device=model.device).reshape(-1, 2).T
    needed, rows = torch.cat([slots, last_slots]).unique(return_inverse=True)
    logits = _logits(model, pack, needed)  # (needed, vocabulary)
    chosen = logits[rows[: len(slots)], targets]
    ending = logits[:, list(end_tokens)].logsumexp(-1)[rows[len(slots) :]]
    log_probs = torch.cat([chosen, ending]) - _log_normalisers(logits)[rows]
    return logits.new_zeros(len(pack.queries)).index_add(0, torch.cat([owners, closed]), log_probs)


def tree_inputs(model: PreTrainedModel, visible: torch.Tensor) -> dict[str, torch.Tensor]:
    """`visible` is (new slots, all slots). A slot's position is its depth in the tree."""
    visible = visible.to(model.device)
    mask = torch.zeros_like(visible, dtype=model.dtype).masked_fill(~visible, torch.finfo(model.dtype).min)
    return {"attention_mask": mask[None, None], "position_ids": visible.sum(1)[None] - 1}


def _logits(model: PreTrainedModel, pack: Pack, slots: torch.Tensor) -> torch.Tensor:
    inputs: dict[str, Any] = {"input_ids": pack.tokens.to(model.device), "use_cache": False}
    if pack.visible is None:
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    else:
        inputs |= tree_inputs(model, pack.visible)
    if len(pack.tokens) == 1 and "logits_to_keep" in signature(model.forward).parameters:
        return model(**inputs, logits_to_keep=slots).logits[0].float()  # context tokens skip the output head
    return model(**inputs).logits.flatten(0, 1)[slots].float()


def _log_normalisers(logits: torch.Tensor) -> torch.Tensor:
    if logits.is_cpu and not logits.requires_grad:
        return torch.cat([rows.logsumexp(-1) for rows in logits.split(CACHED_ROWS)])
    return logits.logsumexp(-1)
