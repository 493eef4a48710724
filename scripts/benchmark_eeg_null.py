"""How often the EEG analyses call something significant in simulated, drifting data that holds nothing.

Beside each rate stands that of the usual shortcut: shuffled folds and a binomial test.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import binomtest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import KFold, cross_val_predict

from neuro2text.corpus.info import CorpusInfo
from neuro2text.corpus.store import Corpus, write_corpus
from neuro2text.corpus.trial import Trial
from neuro2text.eeg import contrasts, speaker, speech, words
from neuro2text.eeg.accuracy import Predictions
from neuro2text.eeg.config import ContrastsConfig, SpeakerConfig, SplitConfig, WindowsConfig, WordsConfig
from neuro2text.eeg.trust import ALPHA
from neuro2text.io.progress import progress

RATE, CHANNELS = 64, ("AF3", "F3", "FC5", "T7")
DRIFT = 0.1  # a trial's step in each channel's log gain

Runs = list[np.ndarray]  # each run's labels


def _words(corpus: Corpus) -> float:
    return words.predict("", corpus, WordsConfig(categories=False))[0].score(0)["p"]


def _speaker(corpus: Corpus) -> float:
    return speaker.predict("", corpus, SpeakerConfig())[0][0].score(0)["p"]


def _speech(corpus: Corpus) -> float:
    config = WindowsConfig(split=SplitConfig(), hop=0.125)
    corpus, labels, grid = speech.speech_and_idle(corpus, ["speech"], config)
    task = Predictions("", "", corpus, speech.CLASSES, labels)
    for fold in speech.two_sided_folds(corpus, labels, config.split):
        speech.predict_fold([task], ["csp-lda"], fold, grid, config)
    return task.score(0)["p"]


def _contrasts(corpus: Corpus) -> float:
    results = contrasts.compare(corpus, ContrastsConfig(bands=((8, 13),)))[0]
    tests = [*results["plv"], *results["kruskal_wallis"], *results["post_hoc"]]
    return min(test["p_corrected"] for test in tests if test.get("across") != "channels")


@dataclass(frozen=True)
class Case:
    name: str
    p_value: Callable[[Corpus], float]
    order: Callable[[np.random.Generator], Runs]
    people: int = 1  # they share the order and the drift


def _shuffled(classes: int, trials: int, runs: int, repeats: int = 1) -> Callable[[np.random.Generator], Runs]:
    return lambda generator: [(generator.permutation(trials) % classes).repeat(repeats) for _ in range(runs)]


CASES = [
    Case("words, shuffled in three runs", _words, _shuffled(4, 24, 3)),
    Case("words, shuffled in one run", _words, _shuffled(2, 60, 1)),
    Case("words, each cue repeated four times", _words, _shuffled(3, 18, 1, 4)),
    Case("words, one a run", _words, lambda generator: list(np.tile(generator.permutation(12) % 2, (6, 1)).T)),
    Case("words, four people in one order", _words, _shuffled(4, 16, 2), people=4),
    Case("speech or idle, in stretches", _speech, _shuffled(2, 8, 2, 3)),
    Case("speaker, a new cap fit every run", _speaker, lambda _: [np.full(6, run // 3) for run in range(18)]),
    Case("contrasts, any difference between conditions", _contrasts, lambda _: [np.arange(48) % 2]),
]


def _trials(case: Case, runs: Runs, generator: np.random.Generator) -> Iterator[Trial]:
    for run, labels in enumerate(runs):
        drift = np.cumsum(DRIFT * generator.standard_normal((len(labels), len(CHANNELS))), axis=0)
        gains = np.exp(drift + 0.3 * generator.standard_normal(len(CHANNELS)))
        for person in range(case.people):
            for place, label in enumerate(labels):
                signal = 4200 + gains[place] * generator.standard_normal((RATE, len(CHANNELS)))
                subject = str(label if case.p_value is _speaker else person)
                text = "rest" if label == 0 and case.p_value in (_speech, _contrasts) else f"word {label}"
                yield Trial(f"{run}-{person}-{place}", signal, RATE, place, text, subject=subject, block=str(run))


def _shortcut(corpus: Corpus, labels: np.ndarray) -> float:
    power = np.log([trial.features.var(0) for trial in corpus])
    guesses = cross_val_predict(LinearDiscriminantAnalysis(), power, labels, cv=KFold(5, shuffle=True, random_state=0))
    return binomtest(int((guesses == labels).sum()), len(labels), 1 / len(set(labels)), "greater").pvalue


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=100)
    repeats = parser.parse_args().repeats
    print(f"| design | p <= {ALPHA}, % of {repeats} | the shortcut, % |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in CASES:
            p_values = []
            for seed in progress(range(repeats), case.name):
                runs = case.order(generator := np.random.default_rng(seed))
                corpus = write_corpus(_trials(case, runs, generator), scratch, CorpusInfo(channels=CHANNELS))
                labels = np.concatenate([np.tile(run, case.people) for run in runs])
                p_values.append((case.p_value(corpus), _shortcut(corpus, labels)))
            ours, shortcut = 100 * (np.array(p_values) <= ALPHA).mean(0)
            print(f"| {case.name} | {ours:.1f} | {shortcut:.1f} |", flush=True)


if __name__ == "__main__":
    main()
