import os
from pathlib import Path

import pytest

SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.1}
ARCHITECTURES = {
    "gpt2": {"max_position_embeddings": 64},
    "llama": {"intermediate_size": 48, "num_key_value_heads": 2},
    "mistral": {"intermediate_size": 48, "num_key_value_heads": 2, "sliding_window": 24},
    "gemma2": {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "final_logit_softcapping": 1.0},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.1},
    "bloom": {},
    "mpt": {},
    "mamba": {},
    "bert": {"intermediate_size": 48},
}


@pytest.fixture(scope="session")
def samples():
    """The folder of real sample data, which the repository does not ship."""
    if not os.environ.get("NEURO2TEXT_SAMPLES"):
        pytest.skip("NEURO2TEXT_SAMPLES is not set")
    return Path(os.environ["NEURO2TEXT_SAMPLES"])


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Saves a small random model of the named architecture, and returns its folder."""
    import torch
    import transformers as hf
    from tokenizers import ByteLevelBPETokenizer

    from neuro2text.rescoring.rescorer import CALIBRATION, PROBE

    pieces = ByteLevelBPETokenizer()
    text = [*CALIBRATION, *PROBE, *["We met Mary in Paris."] * 3]
    pieces.train_from_iterator(text, vocab_size=420, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>")

    def save(architecture):
        torch.manual_seed(0)
        tokens = {"vocab_size": len(tokenizer), "bos_token_id": 0, "eos_token_id": 0}
        config = hf.AutoConfig.for_model(architecture, **tokens, **SIZES, **ARCHITECTURES[architecture])
        folder = tmp_path_factory.mktemp(architecture)
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return save
