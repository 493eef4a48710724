"""One sentence as the model heard it, and the variants side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from neuro2text.precoss.front_end import BAND_HZ, CHANNEL_STARTS, RATE
from neuro2text.precoss.recognition import Recognition
from neuro2text.precoss.sentence import Sentence
from neuro2text.report.plots import figure


def plot_sentence(path: Path, sentence: Sentence, heard: Recognition, names: Sequence[str], title: str) -> None:
    """`names` are the syllables'. Dotted lines are the true onsets."""
    seconds = np.arange(len(sentence.modulation)) / RATE
    with figure(path, height=9) as drawing:
        panels = sound, theta, gamma, evidence = drawing.subplots(4, sharex=True, height_ratios=[2, 2, 2, 5])
        drawing.suptitle(title, wrap=True)
        _show(sound, np.sqrt(sentence.spectrogram), "Greys", np.sqrt(sentence.spectrogram.max()))
        sound.set_yticks(range(len(CHANNEL_STARTS)), [f"{hz:.0f}" for hz in BAND_HZ[CHANNEL_STARTS]])
        sound.set(title="Auditory spectrogram", ylabel="lowest band, Hz")
        theta.plot(seconds, sentence.modulation, color="0.6", linewidth=0.8, label="modulation")
        theta.plot(seconds, heard.trigger, color="C3", label="trigger")
        theta.legend(loc="lower right", ncols=2)
        theta.set(title="Slow amplitude modulation, and the triggers that restart gamma")
        _show(gamma, heard.gamma, "Purples", 1)
        gamma.set_yticks([0, 7], ["1", "8"])
        gamma.set(title="Gamma sequence", ylabel="unit")
        _show(evidence, heard.syllables, "Blues", 1)
        evidence.set_yticks(range(len(names) + 1), [*names, "silence"])
        evidence.hlines(np.arange(len(names)) - 0.4, *(sentence.spans.T / RATE), "k", label="spoken")
        starts, ends, winners = heard.segments.T
        evidence.hlines(winners + 0.4, starts / RATE, ends / RATE, "C1", label="recognised")
        evidence.legend(loc="lower right", bbox_to_anchor=(1, 0.99), ncols=2, borderpad=0)
        evidence.set(title="Syllable evidence", xlabel="seconds from the first onset")
        for panel in panels:
            for start in sentence.spans[:, 0]:
                panel.axvline(start / RATE, color="0.3", linewidth=0.6, linestyle=":")


def _show(panel: Axes, values: np.ndarray, colours: str, most: float) -> None:
    extent = (0, len(values) / RATE, -0.5, values.shape[1] - 0.5)
    panel.imshow(values.T.clip(0, most), colours, aspect="auto", interpolation="nearest", origin="lower", extent=extent)


def plot_scores(path: Path, scores: Mapping[str, np.ndarray], published: Mapping[str, float], chance: float) -> None:
    with figure(path) as drawing:
        panel = drawing.subplots()
        places = np.arange(len(scores))
        panel.boxplot(list(scores.values()), positions=places, medianprops={"color": "0.4"}, sym=".")
        panel.plot(places, [each.mean() for each in scores.values()], "o", label="mean")
        panel.plot(places, [published[name] for name in scores], "x", label="published mean, on TIMIT")
        panel.axhline(chance, color="0.5", linestyle="--", linewidth=0.8, label="chance")
        panel.set_xticks(places, list(scores))
        panel.set(xlabel="variant", ylabel="score of a sentence, %", ylim=(0, 100))
        drawing.legend(loc="outside upper center", ncols=3)
