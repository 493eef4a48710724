"""Loads a causal language model without running its code or unpickling its files."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING

from neuro2text.errors import InputError
from neuro2text.io.hub import load_pretrained
from neuro2text.io.output import MANIFEST, check_folder

KIND, VERSION = "rescorer", 1  # of the folders that fine-tuning writes
WHAT = "a causal language model with safetensors weights"


def load_language_model(name: str, half: bool = False) -> tuple[PreTrainedModel, Any]:
    """The model, on the CPU and in evaluation mode, and its tokenizer."""
    if Path(name).exists():
        _check_model_folder(Path(name))
    return load_pretrained(name, WHAT, partial(_load, name, half))


def _check_model_folder(folder: Path) -> None:
    if (folder / MANIFEST).is_file():
        check_folder(folder, KIND, VERSION)
    if not (folder / "config.json").is_file():
        raise InputError(f"{folder}: this is not a Hugging Face model folder: there is no config.json in it")


def _load(name: str, half: bool, download: bool) -> tuple[PreTrainedModel, Any]:
    source: dict[str, Any] = {"trust_remote_code": False, "local_files_only": not download}
    config = AutoConfig.from_pretrained(name, **source)
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise InputError(f"{name}: a {config.model_type} model is not a causal language model")
    if ".safetensors" not in (getattr(config, "transformers_weights", None) or ".safetensors"):
        raise InputError(f"{name}: its weights are pickled; convert them to safetensors")
    tokenizer = AutoTokenizer.from_pretrained(name, **source)
    if tokenizer.eos_token_id is None or not tokenizer("it", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name}: its tokenizer is missing or has no end-of-text token, so it cannot rescore")
    # float16 is the finer of the two, but overflows in models that were trained in bfloat16.
    half_type = torch.bfloat16 if config.dtype == torch.bfloat16 else torch.float16
    architecture: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    loaded: Any = AutoModelForCausalLM.from_pretrained(
        name,
        config=config,
        dtype=half_type if half else torch.float32,
        use_safetensors=True,
        # Named here, because a config may name an attention kernel to download and run.
        attn_implementation="sdpa" if architecture._supports_sdpa else "eager",
        output_loading_info=True,
        **source,
    )
    model, report = loaded
    if report["missing_keys"]:
        raise InputError(f"{name}: this is not a whole causal language model: it lacks {min(report['missing_keys'])}")
    return model.eval(), tokenizer
