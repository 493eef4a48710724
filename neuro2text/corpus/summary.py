"""What is in a corpus, and what a user should know before training on it."""

from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

from neuro2text.corpus.store import SPLITS, Corpus
from neuro2text.io.progress import progress
from neuro2text.text.lexicon import english_lexicon
from neuro2text.text.normalise import normalise

EXAMPLES = 8


def summarise_corpus(corpus: Corpus) -> dict[str, Any]:
    parts = {split: part for split in SPLITS if len(part := corpus.select(split))}
    sentences = {split: [normalise(text) for text in part.column("text") if text] for split, part in parts.items()}
    words = Counter(word for texts in sentences.values() for text in texts for word in text.split())
    return {
        "simulated": corpus.info.simulated,
        "channels": len(corpus.info.channels),
        "sessions": len(corpus.sessions),
        "splits": {
            split: {
                "trials": len(part),
                "labelled": len(sentences[split]),
                "hours": float((part.frames / part.column("rate")).sum() / 3600),
            }
            for split, part in parts.items()
        },
        "dead_channels": _dead_channels(corpus),
        "unknown_words": {word: count for word, count in words.most_common() if word not in english_lexicon()},
        "shared_sentences": {
            f"{first} and {second}": sorted(set(sentences[first]) & set(sentences[second]))
            for first, second in combinations([split for split in parts if sentences[split]], 2)
        },
    }


def _dead_channels(corpus: Corpus) -> dict[str, list[str]]:
    """For each such channel, the sessions in which it never changes during a trial."""
    moved = {session: np.zeros(len(corpus.info.channels), dtype=bool) for session in corpus.sessions}
    for index, session in enumerate(progress(corpus.column("session"), "checking", unit="trial")):
        if not moved[session].all():
            features = corpus[index].features
            moved[session] |= (features != features[0]).any(axis=0)
    dead = {
        name: [session for session in moved if not moved[session][column]]
        for column, name in enumerate(corpus.info.channels)
    }
    return {name: sessions for name, sessions in dead.items() if sessions}


def format_summary(summary: dict[str, Any]) -> str:
    sessions = summary["sessions"]
    lines = [f"{summary['channels']} channels, {sessions} session{'s' * (sessions != 1)}"]
    lines[0] += ", simulated" * summary["simulated"]
    for split, part in summary["splits"].items():
        lines.append(f"{split}: {part['trials']} trials ({part['labelled']} labelled), {part['hours']:.3f} hours")
    dead = [f"{name} ({len(found)} of {sessions} sessions)" for name, found in summary["dead_channels"].items()]
    lines.append(_listed("dead channels", dead))
    lines.append(_listed("words outside the lexicon", list(summary["unknown_words"])))
    shared = {f"sentences shared by {pair}": found for pair, found in summary["shared_sentences"].items()}
    lines += [_listed(title, found) for title, found in (shared or {"sentences shared between splits": []}).items()]
    return "\n".join(lines)


def _listed(title: str, items: list[str]) -> str:
    examples = f": {', '.join(items[:EXAMPLES])}{', ...' * (len(items) > EXAMPLES)}" if items else ""
    return f"{title}: {len(items)}{examples}"
