"""The first learned layer, which absorbs the differences between sessions."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.features.sessions import session_rows
from neuro2text.models.dropout import Dropout


class Projection(nn.Module):
    """A linear map to a few dimensions, shared by all sessions, plus a correction for each one."""

    def __init__(self, sessions: int, channels: int, width: int, per_session: bool) -> None:
        super().__init__()
        self.width, self.per_session = width, per_session
        self.weight = nn.Parameter(torch.randn(channels, width) / channels**0.5)
        if per_session:
            self.session_weight = nn.Parameter(torch.zeros(sessions, channels, width))
            self.session_bias = nn.Parameter(torch.zeros(sessions, 1, width))

    def forward(self, signal: Tensor, sessions: Tensor) -> Tensor:
        if not self.per_session:
            return signal @ self.weight
        weight = self.weight + session_rows(self.session_weight, sessions)  # (batch, channels, width)
        return torch.baddbmm(session_rows(self.session_bias, sessions), signal, weight)


class DayLayer(nn.Module):
    """The labs' layer: a square affine map for each session, then softsign."""

    def __init__(self, sessions: int, channels: int, dropout: float) -> None:
        super().__init__()
        self.width = channels
        self.session_weight = nn.Parameter(torch.eye(channels).repeat(sessions, 1, 1))
        self.session_bias = nn.Parameter(torch.zeros(sessions, 1, channels))
        self.dropout = Dropout(dropout)

    def forward(self, signal: Tensor, sessions: Tensor) -> Tensor:
        bias, weight = session_rows(self.session_bias, sessions), session_rows(self.session_weight, sessions)
        return self.dropout(functional.softsign(torch.baddbmm(bias, signal, weight)))
