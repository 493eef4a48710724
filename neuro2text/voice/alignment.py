"""Ways to lay speech along another timeline: by DTW, or through a CTC alignment."""

import numpy as np
from numba import njit

# In DTW, for each audio frame that is repeated or skipped. Without it, speech is hurried to make room for easy silence.
SKIP_COST = 0.2
MOST_STRETCH = 1.5  # of a phone beside a pause, relative to the sentence's own stretch
SHORTEST_REST = 12  # mel frames, and up to twice that in slow speech: brief rests chop words apart
STRAY_COST, MOST_STRAY = 0.02, 12  # for each squared frame between a refined path and CTC's; in frames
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
    state = first + int(totals[first + 1 :].argmin())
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
    reach = np.full(audio_frames + 1, 2 + int(1.5 * audio_frames / frames))
    return best_path(np.ascontiguousarray(costs), reach, SKIP_COST)


def ctc_times(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The middle of each label's frames on the best CTC path, in frames from the start. Token 0 is the blank."""
    states, reach = np.zeros(2 * len(labels) + 1, np.int64), np.ones(2 * len(labels) + 2, np.int64)
    states[1::2] = labels
    reach[1::2] += np.append(np.diff(labels, prepend=0) != 0, True)  # only equal neighbours need their blank
    path, odd = best_path(-log_probs[:, states], reach), np.arange(1, len(states), 2)
    return (np.searchsorted(path, odd) + np.searchsorted(path, odd, side="right")) / 2


def ctc_positions(times: np.ndarray, places: np.ndarray, frames: int) -> np.ndarray:
    """The fractional audio frame for each of `frames`, which puts the middle of each label's sound at its time.

    `places` has each audio frame's label number. Where the speaker rests between words, or around the sentence, the
    position is NaN, so that no phone is drawn out to fill the gap.
    """
    sounding = np.flatnonzero(places != PAUSE)
    if not len(sounding):
        return np.full(frames, np.nan)
    labels, firsts, counts = np.unique(places[sounding], return_index=True, return_counts=True)
    times, middles = times[labels], sounding[firsts] + (counts - 1) / 2
    same_word = np.diff(labels) == 1
    stretch = np.median((np.diff(times) / np.diff(middles))[same_word]) if same_word.any() else 1
    halves = MOST_STRETCH * stretch * counts / 2
    rests = ~same_word & (np.diff(times) - halves[:-1] - halves[1:] > SHORTEST_REST * np.clip(stretch, 1, 2))
    positions, now = np.full(frames, np.nan), np.arange(frames)
    for run in np.split(np.arange(len(labels)), np.flatnonzero(rests) + 1):
        first, last = run[0], run[-1]
        ours = np.r_[times[first] - halves[first], times[run], times[last] + halves[last]]
        theirs = np.r_[middles[first] - counts[first] / 2, middles[run], middles[last] + counts[last] / 2]
        inside = (ours[0] <= now) & (now <= ours[-1])
        positions[inside] = np.interp(now[inside], ours, theirs)
    return positions


@njit(cache=True, nogil=True)
def refined(positions: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """CTC places a phone only to within a frame or so of the encoder's, which blurs what is learned. This is the DTW
    path near its `positions`. Rests become the audio's first frame, which is silent.

    The path runs through the audio as already stretched. Through the audio itself, slow speech would linger on the
    easiest frames and hurry over the consonants.
    """
    frames, width = len(positions), 2 * MOST_STRAY + 1
    stretched = np.clip(np.nan_to_num(positions), 0, costs.shape[1] - 1)
    totals, before = np.zeros((frames + 1, width)), np.zeros((frames, width), np.int64)  # by how far the path strays
    for frame in range(frames):
        for lane in range(width):
            best = np.inf
            for earlier in range(max(lane - 1, 0), min(lane + 2, width)):
                total = totals[frame, earlier] + SKIP_COST * abs(lane - earlier)
                if total < best:
                    best, before[frame, lane] = total, earlier
            heard = round(stretched[min(max(frame + lane - MOST_STRAY, 0), frames - 1)])
            totals[frame + 1, lane] = best + costs[frame, heard] + STRAY_COST * (lane - MOST_STRAY) ** 2
    path, lane = np.empty(frames), int(totals[frames].argmin())
    for frame in range(frames - 1, -1, -1):
        path[frame] = stretched[min(max(frame + lane - MOST_STRAY, 0), frames - 1)]
        lane = before[frame, lane]
    return path
