"""The ripple that a voice's harmonics leave in a mel frame, for each pitch.

Regression averages over pitches, which erases the ripple, and a vocoder then whispers. So pitch is predicted as a
number, and its ripple is added to the predicted envelope.
"""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn
from torch.nn import functional

from neuro2text.voice.mel import MelDefinition, filterbank

LOWEST_HZ, HIGHEST_HZ, PITCHES = 70.0, 400.0, 256
LOBE_BINS, JITTER, TROUGH = 0.85, 0.004, 0.05  # a harmonic's SD: the Hann window's, and a share of its frequency
ENVELOPE_BANDS = 3.0  # the SD of the smoothing that parts the envelope from the ripple
RESOLVED_HZ = 1400  # above this, mel bands are too wide to tell pitches apart


class Harmonics(nn.Module):
    """Pitch is on a log scale, from -1 at the lowest to 1 at the highest."""

    ripples: Tensor  # (pitches, bands)
    detail: Tensor  # (bands, resolved bands): takes away the envelope

    def __init__(self, definition: MelDefinition) -> None:
        super().__init__()
        bank = filterbank(definition).numpy()
        hertz = np.linspace(0, definition.sample_rate / 2, len(bank))
        pitches = np.geomspace(LOWEST_HZ, HIGHEST_HZ, PITCHES)[:, None]
        nearest = (hertz / pitches).round().clip(min=1) * pitches
        widths = np.hypot(LOBE_BINS * definition.sample_rate / definition.window, JITTER * nearest)
        spectra = np.exp(-0.5 * ((hertz - nearest) / widths) ** 2) + TROUGH
        same = np.eye(definition.bands)
        detail = same - gaussian_filter1d(same, ENVELOPE_BANDS, axis=1)
        ripples = np.log(spectra @ bank / bank.sum(0).clip(min=1e-9) + 1e-9) @ detail
        self.register_buffer("ripples", torch.tensor(ripples, dtype=torch.float32))
        resolved = hertz[bank.argmax(0)] < RESOLVED_HZ
        self.register_buffer("detail", torch.tensor(detail[:, resolved], dtype=torch.float32))

    def forward(self, pitch: Tensor) -> Tensor:
        """(...) pitches to their (..., bands) ripples."""
        position = (pitch.clamp(-1, 1) + 1) * (PITCHES - 1) / 2
        below = position.long().clamp(max=PITCHES - 2)
        return torch.lerp(self.ripples[below], self.ripples[below + 1], (position - below)[..., None])

    def match(self, mel: Tensor) -> tuple[Tensor, Tensor]:
        """For each frame, the pitch whose ripple fits best, and the cosine of that fit, which is high if voiced."""
        found, known = (functional.normalize(frames @ self.detail, dim=-1) for frames in (mel, self.ripples))
        fit, index = (found @ known.T).max(-1)
        return 2 * index / (PITCHES - 1) - 1, fit
