"""What happens to a recording as a sitting goes on, so that a model can learn to ignore it."""

import numpy as np
from scipy.fft import irfft, rfft, rfftfreq

KINDS = 6
TILT_HERTZ = (0, 5, 10, 16, 30, 50, 128)


def with_fault(signal: np.ndarray, rate: float, generator: np.random.Generator) -> np.ndarray:
    """A copy of (samples, channels) with one of the `KINDS` of fault, at a random strength."""
    spectrum, hertz = rfft(signal, axis=0), rfftfreq(len(signal), 1 / rate)[:, None]
    channels, kind = signal.shape[1], generator.integers(KINDS)
    # Independent in every channel, with the spectrum of one of them.
    noise = spectrum[:, [generator.integers(channels)]] * np.exp(2j * np.pi * generator.random(spectrum.shape))
    if kind == 0:  # a few loose electrodes
        spectrum += noise * (generator.random(channels) < 0.2) * generator.uniform(1, 5, channels)
    elif kind == 1:  # a loose reference
        spectrum += noise[:, :1] * generator.uniform(0.5, 2)
    elif kind == 2:  # other contact resistances
        spectrum *= np.exp(generator.normal(generator.normal(0, 0.3), 0.3, channels))
    elif kind == 3:  # tense muscles
        spectrum += noise * (hertz / 25).clip(max=1.5) ** 2 * generator.uniform(0, 2.5, channels)
    elif kind == 4:  # a few electrodes that have nearly gone flat
        spectrum *= np.where(generator.random(channels) < 0.15, 10 ** generator.uniform(-2, -0.3, channels), 1)
    else:  # other rhythms, as when tired
        spectrum *= np.exp(np.interp(hertz, TILT_HERTZ, generator.normal(0, 0.4, len(TILT_HERTZ))))
    return irfft(spectrum, len(signal), axis=0)
