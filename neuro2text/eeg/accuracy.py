"""Held-out class predictions, and their score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from neuro2text.corpus.store import Corpus
from neuro2text.eeg.permutation import Design, permutation_test
from neuro2text.eeg.splits import Fold
from neuro2text.eeg.trust import Score, score

PREDICTIONS = "predictions.jsonl"


class HeldOut(NamedTuple):
    fold: Fold
    predicted: np.ndarray  # a class, or one for each of the trial's windows
    on_noise: np.ndarray


@dataclass
class Predictions:
    """One task's predictions, which gather fold by fold."""

    name: str
    condition: str
    corpus: Corpus
    classes: Sequence[str]
    labels: np.ndarray  # (trials,) indices into `classes`
    held_out: dict[int, HeldOut] = field(default_factory=dict)  # by trial

    def add(self, fold: Fold, predicted: Any, on_noise: Any) -> None:
        """Both follow the fold's test trials."""
        for trial, *guesses in zip(fold.test.tolist(), predicted, on_noise, strict=True):
            self.held_out[trial] = HeldOut(fold, *(np.asarray(each, dtype=int) for each in guesses))

    def counts(self, trials: Sequence[int], noise: bool = False) -> np.ndarray:
        """(trials, classes): how often each class was predicted."""
        guesses = [self.held_out[trial].on_noise if noise else self.held_out[trial].predicted for trial in trials]
        return np.array([np.bincount(each.ravel(), minlength=len(self.classes)) for each in guesses])

    def confusion(self, noise: bool = False, trials: Sequence[int] = ()) -> np.ndarray:
        """(true class, predicted class) counts."""
        trials = list(trials) or list(self.held_out)
        return np.eye(len(self.classes), dtype=int)[self.labels[trials]].T @ self.counts(trials, noise)

    def score(self, seed: int, subject: str | None = None) -> Score:
        """The value is balanced accuracy, which always guessing the commonest class does not raise."""
        subjects, design = self.corpus.column("subject"), Design.of(self.corpus)
        trials = [trial for trial in sorted(self.held_out) if subject in (None, subjects[trial])]
        labels, people, counts = self.labels[trials], design.people[trials], self.counts(trials)
        folds = list(dict.fromkeys(self.held_out[trial].fold.name for trial in trials))
        shares = counts / counts.sum(1, keepdims=True)
        outcome = permutation_test(shares, labels, Design(people, design.blocks[trials]), len(folds) > 1, seed)
        confusion = self.confusion(trials=trials)
        # A model of one person can only guess among that person's classes.
        choices = np.array([len(set(labels[people == person])) for person in range(people.max() + 1)])[people]
        chance = np.mean(100 / choices) if choices.max() > 1 else 100 / len(set(labels))
        value, noise = balanced_accuracy(confusion), balanced_accuracy(self.confusion(True, trials))
        details = {"accuracy": 100 * float(confusion.trace() / confusion.sum()), "trials": len(trials), "folds": folds}
        return score(self.name, value, chance, noise, outcome, condition=self.condition, subject=subject) | details

    def rows(self) -> Iterator[dict[str, Any]]:
        ids, subjects, names = self.corpus.column("id"), self.corpus.column("subject"), np.array(self.classes)
        for trial, (fold, predicted, on_noise) in sorted(self.held_out.items()):
            yield {
                "name": self.name,
                "condition": self.condition,
                "id": ids[trial],
                "subject": subjects[trial],
                "fold": fold.name,
                "truth": self.classes[self.labels[trial]],
                "predicted": names[predicted].tolist(),
                "predicted_from_noise": names[on_noise].tolist(),
            }


def balanced_accuracy(confusion: np.ndarray) -> float:
    totals = confusion.sum(1)
    return 100 * float(np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0]))


def classes_of(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values in order, and each value's place among them."""
    classes, labels = np.unique(values, return_inverse=True)
    return classes.tolist(), labels
