"""Tables with one row a recording session, in time order, and the row that a new session gets."""

import torch
from torch import Tensor

NEW_SESSION = -1
# Drift has a part that lasts and a part that is fresh each day, so a new session lies between the latest and the mean.
CARRY_OVER = 0.7


def with_new_session(table: Tensor) -> Tensor:
    return torch.cat([table, torch.lerp(table.mean(0), table[-1], CARRY_OVER)[None]])


def session_rows(table: Tensor, sessions: Tensor) -> Tensor:
    """`sessions` is (batch,) and stays on the CPU, so that looking at it never stalls a GPU."""
    if (sessions == NEW_SESSION).any():
        table = with_new_session(table)
    return table.index_select(0, (sessions % len(table)).to(table.device))
