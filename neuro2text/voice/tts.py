"""Text to speech, by Piper."""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Lock

import numpy as np
import torch
import xxhash

from neuro2text.errors import InputError, import_extra, reading
from neuro2text.io.audio import read_audio, write_wav
from neuro2text.io.hub import model_file
from neuro2text.io.progress import progress
from neuro2text.text.normalise import normalise

REPOSITORY = "rhasspy/piper-voices"
SILENCE_SECONDS = 0.1  # before and after each sentence
VOLUME = 0.7  # of the loudest sample
_WRITING = Lock()


def voice_files(voice: str) -> list[Path]:
    """The .onnx file and its .onnx.json, of a voice that is named, or given as the first of them."""
    if voice.endswith(".onnx"):
        return [Path(voice), Path(f"{voice}.json")]
    if not (name := re.fullmatch(r"(([a-z]+)_[A-Z]+)-(\w+)-(\w+)", voice)):
        raise InputError(f"{voice}: name a Piper voice, such as en_US-john-medium, or give its .onnx file")
    stem = name.expand(r"\2/\1/\3/\4/\g<0>")
    return [model_file(REPOSITORY, f"{stem}{suffix}") for suffix in (".onnx", ".onnx.json")]


class Tts:
    """The same text always gives the same audio. Sentences are kept in the folder `cache`, if there is one."""

    def __init__(self, voice: str, cache: Path | None = None) -> None:
        piper, onnxruntime = (import_extra(module, "tts") for module in ("piper", "onnxruntime"))
        weights, settings = voice_files(voice)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # sentences run side by side instead, which wastes less
        with reading(weights, "a Piper voice, with its .onnx.json beside it"):
            config = piper.PiperConfig.from_dict(json.loads(settings.read_bytes()))
            session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
            self._identity = xxhash.xxh3_64(weights.read_bytes() + settings.read_bytes()).intdigest()
        self._voice, self._cache, self.rate = piper.PiperVoice(session, config), cache, int(config.sample_rate)
        self._settings = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0, volume=VOLUME)

    def say(self, text: str) -> np.ndarray:
        """Speaks the words that the labels are made of, so that the two agree on numbers and abbreviations."""
        words = normalise(text)
        if self._cache is None:
            return self._synthesise(words)
        path = self._cache / f"{xxhash.xxh3_64_hexdigest(words.encode(), self._identity)}.wav"
        if not path.exists():
            sound = self._synthesise(words)
            with _WRITING:  # prompts recur, and two threads would share one draft
                write_wav(path, sound, self.rate)
        return read_audio(path, self.rate)

    def say_all(self, texts: Sequence[str]) -> Iterator[np.ndarray]:
        pool = ThreadPoolExecutor(torch.get_num_threads())
        try:
            yield from progress(pool.map(self.say, texts), "synthesising", total=len(texts), unit="sentence")
        finally:
            pool.shutdown(cancel_futures=True)

    def _synthesise(self, words: str) -> np.ndarray:
        silence = np.zeros(round(SILENCE_SECONDS * self.rate), np.float32)
        parts = [part.audio_float_array for part in self._voice.synthesize(f"{words}.", self._settings)] * bool(words)
        return np.concatenate([silence, *parts, silence])
