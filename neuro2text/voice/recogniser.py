"""What a listener hears, with Whisper as the listener."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from neuro2text.io.audio import resample
from neuro2text.io.device import default_device
from neuro2text.io.hub import load_pretrained, quiet_libraries
from neuro2text.io.progress import progress

RATE, BATCH = 16000, 4  # on a CPU, larger batches outgrow the caches and are slower
TOKENS_A_SECOND = 7  # twice fast speech; on noise, Whisper repeats a phrase until it is stopped


class Recogniser:
    """Decodes greedily, in English, with no prompt. It hears the first 30 seconds of each sound."""

    def __init__(self, name: str) -> None:
        from transformers import WhisperForConditionalGeneration, WhisperProcessor

        def load(download: bool) -> tuple[Any, Any]:
            options: dict[str, Any] = {"local_files_only": not download, "trust_remote_code": False}
            model = WhisperForConditionalGeneration.from_pretrained(
                name, use_safetensors=True, attn_implementation="sdpa", **options
            )
            return model, WhisperProcessor.from_pretrained(name, **options)

        self._model, self._processor = load_pretrained(name, "a Whisper model with safetensors weights", load)
        self._model.to(default_device()).eval()

    def __call__(self, sounds: Sequence[np.ndarray], rate: float) -> list[str]:
        texts: list[str] = []
        multilingual = getattr(self._model.generation_config, "is_multilingual", False)
        language = {"language": "en", "task": "transcribe"} if multilingual else {}
        for first in progress(range(0, len(sounds), BATCH), "listening", unit="batch"):
            batch = [resample(sound, rate, RATE) for sound in sounds[first : first + BATCH]]
            limits = [min(8 + TOKENS_A_SECOND * len(sound) // RATE, 220) for sound in batch]
            features = self._processor(batch, sampling_rate=RATE, return_tensors="pt").input_features
            with torch.inference_mode(), quiet_libraries():
                rows = self._model.generate(features.to(self._model.device), max_new_tokens=max(limits), **language)
            kept = [row[:limit] for row, limit in zip(rows, limits, strict=True)]  # whatever else is in the batch
            texts += [
                text.strip()
                for text in self._processor.batch_decode(
                    kept, skip_special_tokens=True, clean_up_tokenization_spaces=False
                )
            ]
        return texts
