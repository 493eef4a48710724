"""Simulated surface EMG of single words, as a cheap amplifier records it: with offsets, drift, hum and artefacts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import signal as dsp
from scipy.ndimage import gaussian_filter1d

from neuro2text.corpus.trial import Trial
from neuro2text.text.pronounce import english
from neuro2text.text.tokens import PHONES

WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "yes", "no", "up", "down"),
    *("left", "right", "stop", "go", "help", "water", "pain", "hello", "thanks", "open", "close", "more", "less"),
    *("hot", "cold", "sleep"),
)
RAIL = 187_500.02
MUSCLES, GESTURES = 10, 6  # phones differ in a few gestures, each of which draws on many muscles


@dataclass(frozen=True)
class WordEmg:
    rate: float = 250.0
    seconds: float = 6.0
    channels: int = 8
    words: int = 30
    onset: tuple[float, float] = (1.0, 3.5)  # the word starts anywhere between these times
    repeats: int = 1  # of the word within a trial
    strength: float = 4.0  # of the word, over the resting noise
    variability: float = 0.15  # SD of the log effort of each muscle, for a trial and again for each phone
    movement: float = 6.0  # of the slow wave that moving skin makes, over the resting noise
    mains: float = 50.0
    hum: float = 30.0  # over the resting noise
    swallows: float = 0.15  # a trial: bursts that are not the word
    faults: float = 0.0  # share of the trials with a garbled sample, and again with a railed channel
    gain_change: float = 0.4  # SD of each channel's log gain, between days
    noise_change: float = 0.2  # SD of its log noise level
    placement_change: float = 0.15  # SD of the log weight of each muscle at each electrode
    seed: int = 0


def simulate_day(config: WordEmg, day: int, trials: int) -> Iterator[Trial]:
    """Each word in turn, in shuffled rounds. Units are microvolts, with resting noise near 5."""
    person, today = np.random.default_rng(config.seed), np.random.default_rng([config.seed, day + 1])
    synergies = person.normal(size=(GESTURES, MUSCLES)) / np.sqrt(GESTURES)
    efforts = np.exp(0.9 * person.normal(size=(len(PHONES), GESTURES)) @ synergies)  # (phones, muscles)
    distance = np.linspace(0, 1, MUSCLES)[:, None] - np.linspace(0, 1, config.channels)
    shape = distance.shape
    pickup = (np.exp(-np.abs(distance) / 0.15) + 0.1) * person.choice([-1, 1], shape) * _varied(person, 0.4, shape)
    pickup *= _varied(today, config.placement_change, shape)
    pull = person.normal(size=shape) * _varied(today, 2 * config.placement_change, shape) / np.sqrt(MUSCLES)
    habits = _varied(today, config.variability / 2, (config.words, MUSCLES))  # how each word is said today
    gains, noise = (_varied(today, sd, config.channels) for sd in (config.gain_change, config.noise_change))
    offsets, hum = today.normal(0, 20_000, config.channels), config.hum * _varied(today, 0.7, config.channels)
    order = np.concatenate([today.permutation(config.words) for _ in range(-(-trials // config.words))])[:trials]
    samples = round(config.seconds * config.rate)
    for number, word in enumerate(order):
        phones = [PHONES.index(phone) for phone in english().phonemes(WORDS[word])[:-1]]
        activity = _activity(config, efforts[phones] * habits[word], today)  # (samples, muscles)
        tone = 0.5 * _varied(today, 0.4, MUSCLES)
        muscles = (config.strength * activity + tone) * _muscle_noise(config.rate, activity.shape, today)
        moved = gaussian_filter1d(activity, 0.06 * config.rate, axis=0) @ (pull * _varied(today, 0.3, shape))
        drift = today.normal(size=(samples, config.channels)).cumsum(0) * 6 / np.sqrt(config.rate)
        drift += np.linspace(0, config.seconds, samples)[:, None] * today.normal(0, 10, config.channels)
        signal = muscles @ pickup + config.movement * moved + noise * today.normal(size=drift.shape) + drift
        signal += hum * (1 + 0.05 * moved) * _hum(config, samples, today)
        offsets += today.normal(0, 100, config.channels)
        features = (5 * gains * signal + offsets).astype(np.float32)
        if today.random() < config.faults:
            features[today.integers(samples)] = 0
        if today.random() < config.faults:
            features[:, today.integers(config.channels)] = RAIL
        yield Trial(f"day{day}_{number:04d}", features, config.rate, text=WORDS[word], session=f"day{day}")


def _varied(generator: np.random.Generator, sd: float, shape: int | tuple[int, ...]) -> np.ndarray:
    return np.exp(generator.normal(0, sd, shape))


def _activity(config: WordEmg, efforts: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    activity = np.zeros((round(config.seconds * config.rate), MUSCLES))

    def add(start: float, seconds: float, effort: np.ndarray) -> float:
        activity[round(start * config.rate) : round((start + seconds) * config.rate)] += effort
        return start + seconds

    time, pace = generator.uniform(*config.onset), _varied(generator, 0.15, 1)[0]
    level = _varied(generator, 0.25, 1) * _varied(generator, config.variability, MUSCLES)
    for _ in range(config.repeats):
        time = add(time, generator.uniform(0.05, 0.25), 0.3 * level)  # getting ready
        for effort in efforts:
            seconds = 0.15 * pace * _varied(generator, 0.25, 1)[0]
            time = add(time, seconds, effort * level * _varied(generator, config.variability, MUSCLES))
        time = add(time, generator.uniform(0.1, 0.4), 0.3 * level) + generator.uniform(0.3, 0.7)
    for _ in range(generator.poisson(config.swallows)):
        add(generator.uniform(0, config.seconds), generator.uniform(0.1, 0.7), 0.6 * _varied(generator, 0.8, MUSCLES))
    return gaussian_filter1d(activity, 0.035 * config.rate, axis=0)


def _muscle_noise(rate: float, shape: tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    """Spiky, as the sum of a few motor units is."""
    sections = dsp.butter(2, (20, min(300, 0.4 * rate)), "bandpass", fs=rate, output="sos")
    noise = dsp.sosfilt(sections, generator.laplace(size=shape), axis=0)
    return noise / noise.std()


def _hum(config: WordEmg, samples: int, generator: np.random.Generator) -> np.ndarray:
    """Harmonics above half the rate alias, as they do behind a weak anti-aliasing filter."""
    phase = 2 * np.pi * (config.mains + generator.normal(0, 0.05)) * np.arange(samples)[:, None] / config.rate
    phase = phase + generator.uniform(0, 2 * np.pi) + generator.normal(0, 0.3, config.channels)
    return np.sin(phase) + 0.1 * np.sin(2 * phase) + 0.1 * np.sin(3 * phase)
