"""Ways to lay speech along another timeline: by DTW, or through a CTC alignment."""

import numpy as np
from numba import njit

# In DTW, for each audio frame that is repeated or skipped. Without it, speech is hurried to make room for easy silence.
SKIP_COST = 0.2
MOST_STRETCH = 1.5  # of a phone beside a pause, relative to the sentence's own stretch
PAUSE = -1  # in `places`: a frame that belongs to no label


@njit(cache=True, nogil=True)
def best_path(costs: np.ndarray, reach: np.ndarray, skip_cost: float = 0.0) -> np.ndarray:
    """The cheapest left-to-right path through (frames, states) costs, as each frame's state.

    State s can be entered from up to `reach[s]` states back. The path starts just before the first state and ends just
    after the last, whose reach is `reach[-1]`. If there are too few frames, the states are spread evenly.
    """
    frames, states = costs.shape
    totals = np.full(states + 1, np.inf)  # entry 0 is the start
    totals[0] = 0
    moves = np.zeros((frames, states), np.int16)
    for frame in range(frames):
        for state in range(states - 1, -1, -1):
            best = totals[state + 1] + skip_cost
            for move in range(1, min(reach[state], state + 1) + 1):
                total = totals[state + 1 - move] + skip_cost * (move - 1)
                if total < best:
                    best, moves[frame, state] = total, move
            totals[state + 1] = best + costs[frame, state]
        totals[0] = np.inf
    first = max(states - reach[-1], 0)
    state = first + totals[first + 1 :].argmin()
    if not np.isfinite(totals[state + 1]):
        return np.arange(frames) * states // frames
    path = np.empty(frames, np.int64)
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        state -= moves[frame, state]
    return path


def dtw_positions(costs: np.ndarray) -> np.ndarray:
    """From (predicted frames, audio frames) costs, the audio frame that each predicted frame should be."""
    frames, audio_frames = costs.shape
    return best_path(costs, np.full(audio_frames + 1, 2 + int(1.5 * audio_frames / frames)), SKIP_COST)


def ctc_times(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The middle of each label's frames on the best CTC path, in frames from the start. Token 0 is the blank."""
    states, reach = np.zeros(2 * len(labels) + 1, np.int64), np.ones(2 * len(labels) + 2, np.int64)
    states[1::2] = labels
    reach[1::2] += np.append(np.diff(labels, prepend=0) != 0, True)  # only equal neighbours need their blank
    path, odd = best_path(-log_probs[:, states], reach), np.arange(1, len(states), 2)
    return (np.searchsorted(path, odd) + np.searchsorted(path, odd, side="right")) / 2


def ctc_positions(times: np.ndarray, places: np.ndarray, frames: int) -> np.ndarray:
    """The fractional audio frame for each of `frames`, which puts the middle of each label's sound at its time.

    `places` has each audio frame's label number, and starts with silence. Where the speaker rests between words, or
    around the sentence, that silence fills the gap, so that no phone is drawn out.
    """
    sounding = np.flatnonzero(places != PAUSE)
    if not len(sounding):
        return np.zeros(frames)
    labels, firsts, counts = np.unique(places[sounding], return_index=True, return_counts=True)
    times, starts = times[labels], sounding[firsts] - 0.5
    middles, now = starts + counts / 2, np.arange(frames)
    joined = np.diff(labels) == 1  # no word boundary lies between
    stretches = (np.diff(times) / np.diff(middles))[joined]
    reaches = counts / 2 * MOST_STRETCH * (np.median(stretches) if len(stretches) else 1)
    positions = np.interp(now, times, middles)
    joined |= np.diff(times) <= reaches[:-1] + reaches[1:]
    resting = ~np.concatenate([[False], joined, [False]])[np.searchsorted(times, now)]
    edges = np.stack([times - reaches, times + reaches], 1)  # (labels, 2)
    before = np.searchsorted(times, now) - 1
    positions[resting] = 0
    for label in (before.clip(min=0), (before + 1).clip(max=len(times) - 1)):
        inside = resting & (edges[label, 0] <= now) & (now <= edges[label, 1])
        positions[inside] = (middles[label] + (now - times[label]) / reaches[label] * counts[label] / 2)[inside]
    return positions
