import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from neuro2text.errors import InputError
from neuro2text.rescoring import int8, prefix_cache
from neuro2text.rescoring import rescorer as rescorer_module
from neuro2text.rescoring.packing import Query, tree_packs
from neuro2text.rescoring.rescorer import Rescorer

LISTS = [
    ["we went home", "we went", "we walked home", "we went home", ""],
    [],
    ["they went home", "we went to work", "zyx qwv jkq zzq xqj vvq kkz jqx"],  # the last outgrows Mistral's window
]
needs_int8 = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


def one_at_a_time(name):
    """The truth: an untouched model reads one string."""
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)

    @torch.no_grad()
    def log_prob(text, end=True):
        tokens = [tokenizer.eos_token_id, *tokenizer(text)["input_ids"], *[tokenizer.eos_token_id] * end]
        log_probs = model(torch.tensor([tokens])).logits[0].log_softmax(-1)
        return sum(log_probs[index, token].item() for index, token in enumerate(tokens[1:]))

    return log_prob


@pytest.mark.parametrize("finished", [True, False])
@pytest.mark.parametrize("architecture", ["gpt2", "llama", "mistral", "gemma2", "opt", "bloom", "mpt", "mamba"])
def test_scores_equal_those_of_one_sentence_at_a_time(tiny, architecture, finished):
    folder = tiny(architecture)
    rescorer, truth = Rescorer.load(folder, "float32", "plain"), one_at_a_time(folder)
    assert rescorer.shares_prefixes == (architecture not in ("bloom", "mpt", "mamba"))
    for texts, scores in zip(LISTS, rescorer.score(LISTS, finished=finished), strict=True):
        np.testing.assert_allclose(scores, [truth(text, finished) for text in texts], atol=1e-3)


def test_each_prefix_takes_one_slot_and_a_leaf_takes_none():
    (pack,) = tree_packs([Query(tokens, 1, ends=False) for tokens in [(0, 1, 2), (0, 4, 5), (0, 1, 3, 6)]], 99, 99)
    assert pack.tokens.tolist() == [[0, 1, 3, 4]]
    assert pack.visible.int().tolist() == [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [1, 0, 0, 1]]


def test_a_long_list_is_cut_into_small_packs_with_the_same_scores(tiny, monkeypatch):
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(["we", "went", "home", "to", "work"], 5)) for _ in range(300)]
    rescorer = Rescorer.load(tiny("llama"), "float32")
    whole = rescorer.score([texts])[0]
    monkeypatch.setattr(rescorer_module, "CANDIDATES_AT_ONCE", 70)
    monkeypatch.setattr(rescorer_module, "PACK_SLOTS", {"cpu": 10, "cuda": 10})
    np.testing.assert_allclose(rescorer.score([texts])[0], whole, atol=1e-3)
    assert max(pack.tokens.numel() for pack in rescorer.packs(rescorer.queries(texts))) < 30


def test_a_candidate_longer_than_the_model_has_every_token_scored_once(tiny):
    rescorer = Rescorer.load(tiny("gpt2"), "float32", "plain")
    rescorer.model.lm_head.weight.data.zero_()  # every token is now equally likely
    text = "we went home " * 60 + "again"
    tokens = len(rescorer.tokenizer(text)["input_ids"]) + 1
    assert rescorer.score([[text]])[0][0] == pytest.approx(-tokens * np.log(len(rescorer.tokenizer)))


def test_sentence_style_restores_case_sums_the_final_marks_and_reads_the_context(tiny):
    folder = tiny("llama")
    rescorer, truth = Rescorer.load(folder, "float32", "sentence"), one_at_a_time(folder)
    alone, after = rescorer.score([["i think i'm in paris"]] * 2, ["", "we met mary\nDid you?"])
    for score, context, space in [(alone, "", ""), (after, "We met Mary. Did you?", " ")]:
        endings = [truth(f"{context}{space}I think I'm in Paris{mark}", end=False) for mark in ".?!"]
        assert score[0] == pytest.approx(np.logaddexp.reduce(endings) - truth(context, end=False), abs=1e-3)


def test_a_long_context_keeps_its_most_recent_part(tiny):
    recent = "we went home\n" * 30
    scores = Rescorer.load(tiny("gpt2"), "float32").score([["thank you"]] * 3, [recent, "the show\n" + recent, ""])
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize("precision", [pytest.param("int8", marks=needs_int8), "half"])
@pytest.mark.parametrize("architecture", ["gpt2", "opt", "bloom"])
def test_reduced_precision_stays_close(tiny, architecture, precision):
    folder = tiny(architecture)
    exact, rounded = (np.concatenate(Rescorer.load(folder, each).score(LISTS)) for each in ("float32", precision))
    assert 0 < np.abs(exact - rounded).max() < 0.3


@needs_int8
def test_int8_neither_saturates_nor_drowns_in_an_outlying_channel():
    torch.manual_seed(0)
    weight, inputs = torch.randn(40, 64).sign(), torch.randn(200, 64).sign()
    inputs[:, 3] = 500 + torch.randn(200)
    outputs = int8.Int8Linear(weight, None, inputs[:100])(inputs[100:])
    assert (outputs - inputs[100:] @ weight.T).abs().mean() < 0.2  # the outputs' spread is 8


def test_auto_precision_falls_back_where_int8_does_not_work(tiny, monkeypatch):
    def missing(*_):
        raise RuntimeError("no kernels")

    monkeypatch.setattr(int8, "Int8Linear", missing)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert Rescorer.load(tiny("gpt2")).precision == "float32"
    with pytest.raises(InputError, match="no kernels"):
        Rescorer.load(tiny("gpt2"), "int8")


@needs_int8
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M"])
def test_real_models_score_real_lists(samples, name):
    lines = (samples / "intracortical" / "t12_nbest.jsonl").read_text().splitlines()
    lists = [json.loads(line)["texts"][:3] for line in lines[:3]]
    truth = one_at_a_time(name)
    expected = [truth(text) for texts in lists for text in texts]
    for precision, tolerance in [("float32", 2e-3), ("int8", 1.0)]:
        rescorer = Rescorer.load(name, precision, "plain")
        assert rescorer.shares_prefixes
        np.testing.assert_allclose(np.concatenate(rescorer.score(lists)), expected, atol=tolerance)
    contexts = ["the desert was dry and we had nothing to drink", "there is a postman at the door"]
    thirsty, posted = rescorer.score([["bring me the water", "bring me the letter"]] * 2, contexts)
    assert thirsty.argmax() == 0 and posted.argmax() == 1


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def pickle_weights(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def ask_for_own_code(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})


def drop_a_layer(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name: weight for name, weight in weights.items() if ".h.1." not in name}, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (pickle_weights, "safetensors"),
        (lambda folder: edit_config(folder, transformers_weights="adapter_model.bin"), "pickled"),
        (ask_for_own_code, "custom code"),
        (drop_a_layer, "lacks"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "cannot read"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: edit_config(folder, model_type="t5"), "not a causal"),
    ],
)
def test_a_bad_folder_gets_one_line_and_runs_no_code(tiny, spoil, cause):
    folder = tiny("gpt2")
    spoil(folder)
    with pytest.raises(InputError, match=cause) as caught:
        Rescorer.load(folder)
    assert str(caught.value).startswith(str(folder)) and "\n" not in str(caught.value)
    assert not (folder / "ran").exists()


def test_a_model_that_reads_ahead_is_refused(tiny):
    with pytest.raises(InputError, match="reads ahead"):
        Rescorer.load(tiny("bert"), "float32")


def test_an_unreachable_hub_gets_one_line(tmp_path):
    command = "from neuro2text.rescoring.rescorer import *\ntry: Rescorer.load()\nexcept InputError as e: exit(str(e))"
    with socket.socket() as deaf:  # bound and never listening, so every connection is refused
        deaf.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{deaf.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = os.environ | hub | {"no_proxy": "*"}
        result = subprocess.run([sys.executable, "-c", command], env=environment, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert line.startswith("openai-community/gpt2: no such folder") and "network" in line


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "mistral", "gemma2", "opt", "bloom", "mamba"])
@pytest.mark.parametrize("context", ["", "thank you"])
def test_scores_prepared_while_speaking_equal_plain_ones(tiny, architecture, context, monkeypatch):
    monkeypatch.setattr(prefix_cache, "MOST_PREFIXES", 24)  # so that some are evicted
    rescorer = Rescorer.load(tiny(architecture), "float32")
    cache, final = prefix_cache.PrefixCache(rescorer), ["we walked home", "we walked to work", "we went", ""]
    for texts in (["please call the nurse because my back"], ["he bought three apples"], ["we walked", "we went home"]):
        for _ in range(4):
            cache.prepare(texts, context, most_tokens=5)
    (wanted,) = rescorer.score([final], [context])
    np.testing.assert_allclose(cache.score([final], [context])[0], wanted, atol=1e-3)
    passes = []
    rescorer.model.register_forward_hook(lambda *_: passes.append(1))
    cache.score([final], [context])
    assert bool(passes) != rescorer.shares_prefixes
