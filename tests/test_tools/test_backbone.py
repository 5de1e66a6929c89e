"""Both backends of the backbone give the results of transformers on each text alone."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import HIDDEN_SIZE, VOCABULARY_SIZE, save_tiny_llama
from torch.nn.functional import rms_norm
from transformers import AutoModelForCausalLM, AutoTokenizer

from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.backends.backbone import Backbone, TransformersBackend
from thinc_humor.tools.backends.layers import PrefixTree
from thinc_humor.tools.backends.llama import LlamaBackend

TEXTS = ["What do you call a fish?", "What do you call it", "What do you", "No.", "What do you", "So, " * 150]
TOKEN_BUDGET = 384
QUERY_LAYER = "model.layers.0.self_attn.q_proj"
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")),
]


@pytest.fixture
def checkpoint(tmp_path):
    """A Llama with as many key-value heads as query heads, which is the default of that optional key."""
    save_tiny_llama(tmp_path, num_key_value_heads=4)
    return tmp_path


def load_backbone(model, layers=(1,), device="cpu", predicts=True):
    return Backbone(str(model), "main", layers, Hardware(device, "fp32"), predicts)


def update_json(path, changes, removed_keys=()):
    content = json.loads(path.read_bytes()) | changes
    path.write_text(json.dumps({key: value for key, value in content.items() if key not in removed_keys}))


def update_tensors(directory, changes):
    path = directory / "model.safetensors"
    save_file(load_file(path) | changes, path.with_suffix(".new"), {"format": "pt"})
    path.with_suffix(".new").replace(path)


@torch.no_grad()
def assert_matches_transformers(backbone, reference, start_token=0, texts=TEXTS):
    """Compare `backbone` with the model and tokenizer that transformers loads from `reference`."""
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(reference),
        AutoTokenizer.from_pretrained(reference),
    )
    text_indices = []
    for batch, prediction in backbone.process_texts(
        texts, TOKEN_BUDGET, lambda batch: (batch, backbone.predict(batch))
    ):
        outputs = batch.states, prediction.surprisal[batch.rows], prediction.entropy[batch.rows]
        for row, index in enumerate(batch.text_indices):
            token_ids = torch.tensor([start_token, *tokenizer.encode(texts[index])])
            output = model(token_ids[None], output_hidden_states=True)
            layer_states = [output.hidden_states[layer][0, 1:] for layer in backbone.layers]
            states = torch.cat([rms_norm(state, state.shape[-1:]) for state in layer_states], dim=1)
            distribution = torch.distributions.Categorical(logits=output.logits[0, :-1])
            expected = [states, -distribution.log_prob(token_ids[1:]), distribution.entropy()]
            actual = [padded[row, : len(token_ids) - 1].cpu() for padded in outputs]
            torch.testing.assert_close(actual, expected, atol=2e-3, rtol=0)
            covered = {offset for start, end in batch.spans[row] for offset in range(start, end)}
            assert covered == set(range(len(texts[index])))
        text_indices += batch.text_indices
    assert sorted(text_indices) == list(range(len(texts)))


@torch.inference_mode()
def assert_backend_predicts_like_transformers(directory, expected_backend):
    backbone = load_backbone(directory)
    assert type(backbone.model) is expected_backend
    logits = AutoModelForCausalLM.from_pretrained(directory)(torch.tensor([[0, 3, 4, 5, 6]])).logits
    expected = -logits[0, -1].double().log_softmax(dim=0).numpy()
    assert backbone.compute_next_surprisals([3, 4, 5, 6]) == pytest.approx(expected, abs=1e-3)


def test_prefix_tree_has_one_node_per_distinct_prefix():
    tree = PrefixTree.from_sequences([[5, 6, 7], [5, 6], [5, 7, 7]], start_token=1, width=4, device="cpu")
    assert tree.tokens.tolist() == [1, 5, 6, 7, 7, 7]
    assert tree.parents.tolist() == [-1, 0, 1, 2, 1, 4]
    assert tree.paths.tolist() == [[0, 1, 2, 3], [0, 1, 2, 0], [0, 1, 4, 5]]
    assert tree.paths.flatten()[tree.first_positions].tolist() == list(range(6))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("config", "expected_backend"),
    [
        ({"tie_word_embeddings": True}, LlamaBackend),
        ({"tie_word_embeddings": False}, LlamaBackend),
        ({"attention_bias": True}, TransformersBackend),
        ({"hidden_act": "gelu"}, TransformersBackend),
        ({"rope_parameters": {"rope_type": "linear", "factor": 2.0}}, TransformersBackend),
    ],
)
def test_selected_backend_matches_transformers(tmp_path, config, expected_backend, device):
    save_tiny_llama(tmp_path, num_hidden_layers=4, **config)
    backbone = load_backbone(tmp_path, [3, 1], device)
    assert type(backbone.model) is expected_backend
    assert_matches_transformers(backbone, tmp_path)


@pytest.mark.model
def test_gpt2_matches_transformers_and_rejects_texts_beyond_its_positions():
    model = "distilbert/distilgpt2"
    backbone = load_backbone(model, [2, 4])
    assert_matches_transformers(backbone, model, 50256, [*TEXTS, "  It\u2019s fine 🤷 "])
    assert backbone.get_text_error(" no" * 1023) is None
    assert backbone.get_text_error(" no" * 1024) == f"has 1,024 tokens; the limit for {model} is 1,023"


@pytest.mark.parametrize("activation", ["silu", "gelu"])
def test_tokenizer_truncation_and_padding_are_disabled(tmp_path, activation):
    save_tiny_llama(tmp_path / "original", hidden_act=activation)
    directory = shutil.copytree(tmp_path / "original", tmp_path / "truncating")
    tokenizer = AutoTokenizer.from_pretrained(directory).backend_tokenizer
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=20)
    tokenizer.save(str(directory / "tokenizer.json"))
    assert_matches_transformers(load_backbone(directory), tmp_path / "original")


def test_model_without_start_token_starts_from_its_end_token(checkpoint):
    update_json(checkpoint / "config.json", {"bos_token_id": None})
    update_json(checkpoint / "tokenizer_config.json", {"bos_token": None})
    assert_matches_transformers(load_backbone(checkpoint), checkpoint, start_token=2)


def test_backbone_without_predictions_skips_higher_layers_and_output_layer(tmp_path):
    save_tiny_llama(tmp_path, num_hidden_layers=4)
    full, truncated = (load_backbone(tmp_path, [2, 1], predicts=predicts) for predicts in (True, False))
    assert {name.split(".")[1] for name in truncated.model.matrices} == {"0", "1"}
    assert not hasattr(truncated.model, "output_layer")
    expected, actual = (
        list(backbone.process_texts(TEXTS, TOKEN_BUDGET, lambda batch: batch.states))
        for backbone in (full, truncated)
    )
    torch.testing.assert_close(actual, expected)


def test_missing_layer_is_rejected(checkpoint):
    with pytest.raises(InputError, match="layers 0 to 2"):
        load_backbone(checkpoint, [3])


@pytest.mark.parametrize(
    ("changes", "removed_keys", "expected_backend"),
    [
        ({}, ["num_key_value_heads", "head_dim"], LlamaBackend),
        ({"num_key_value_heads": None}, [], LlamaBackend),
        ({"rope_theta": 50.0, "rope_scaling": None}, ["rope_parameters"], LlamaBackend),
        ({}, ["rms_norm_eps"], TransformersBackend),
        ({}, ["max_position_embeddings"], TransformersBackend),
        ({"unknown_setting": 2}, [], TransformersBackend),
        ({"rope_interleaved": True}, [], TransformersBackend),
        (
            {"rope_parameters": {"rope_type": "default", "rope_theta": 50.0, "unknown": 1}},
            [],
            TransformersBackend,
        ),
    ],
)
def test_config_selects_the_backend(checkpoint, changes, removed_keys, expected_backend):
    update_json(checkpoint / "config.json", changes, removed_keys)
    assert_backend_predicts_like_transformers(checkpoint, expected_backend)


@pytest.mark.parametrize(
    ("name", "shape", "expected_backend"),
    [
        ("model.layers.0.self_attn.rotary_emb.inv_freq", [4], LlamaBackend),
        ("score.weight", [2, HIDDEN_SIZE], TransformersBackend),
        ("lm_head.weight", [VOCABULARY_SIZE, HIDDEN_SIZE], TransformersBackend),
    ],
)
def test_extra_tensor_selects_the_backend(checkpoint, name, shape, expected_backend):
    update_tensors(checkpoint, {name: torch.randn(shape)})
    assert_backend_predicts_like_transformers(checkpoint, expected_backend)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"quantization_config": {"quant_method": "unknown"}},
        {"quantization_config": {"quant_method": "bitsandbytes", "load_in_8bit": True}},
    ],
)
def test_quantized_checkpoint_that_transformers_cannot_apply_is_rejected(checkpoint, changes):
    weight = load_file(checkpoint / "model.safetensors")[f"{QUERY_LAYER}.weight"]
    scales = weight.abs().amax(dim=1, keepdim=True) / 127
    integers = (weight / scales).round().to(torch.int8)
    update_tensors(checkpoint, {f"{QUERY_LAYER}.weight": integers, f"{QUERY_LAYER}.weight_scale": scales})
    update_json(checkpoint / "config.json", changes)
    with pytest.raises(InputError, match=r"weight_scale|bitsandbytes"):
        load_backbone(checkpoint)


def test_checkpoint_without_output_layer_is_rejected(checkpoint):
    update_json(checkpoint / "config.json", {"tie_word_embeddings": False})
    with pytest.raises(InputError, match="not a causal language model"):
        load_backbone(checkpoint)
