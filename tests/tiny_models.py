"""Tiny models with random weights. They need no download, and load in milliseconds.

transformers is imported only by the functions that need it, since the import takes seconds.
"""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import safetensors.numpy
from runs import make_toy_table
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from thinc_humor.runtime.arrays import pack_text
from thinc_humor.runtime.files import PACKAGE
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY, Heads

SPECIAL_TOKENS = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>"}
"""Their ids are 0, 1 and 2."""
VOCABULARY_SIZE = 1024
HIDDEN_SIZE = 32
LLAMA_CONFIG = {
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": HIDDEN_SIZE,
    "intermediate_size": HIDDEN_SIZE,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-6,
    "initializer_range": 0.3,
    "bos_token_id": 0,
    "tie_word_embeddings": True,
}
ENCODER_CONFIG = {
    "vocab_size": VOCABULARY_SIZE,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "pad_token_id": 1,
}


def save_tiny_tokenizer(directory, adds_special_tokens=False):
    """Write a byte-level BPE tokenizer, in which each word of the toy texts is one token."""
    tokenizer = Tokenizer.from_str(_train_tokenizer())
    if adds_special_tokens:
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), trim_offsets=False)
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(directory / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **SPECIAL_TOKENS}
    (directory / "tokenizer_config.json").write_text(json.dumps(config))


def save_tiny_llama(directory, seed=0, **config):
    """Write a Llama whose `config` overrides `LLAMA_CONFIG`, and return the transformers model."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(seed)
    model = LlamaForCausalLM(LlamaConfig(**LLAMA_CONFIG | config))
    model.save_pretrained(directory)
    save_tiny_tokenizer(directory)
    return model


def save_tiny_classifier(directory, seed=0, label_count=2, **config):
    """Write a one-layer BERT classifier, and return its path. `config` can set id2label or problem_type."""
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(seed)
    defaults = {"initializer_range": 0.5} | ({} if "id2label" in config else {"num_labels": label_count})
    BertForSequenceClassification(BertConfig(**ENCODER_CONFIG | defaults | config)).save_pretrained(directory)
    save_tiny_tokenizer(directory, adds_special_tokens=True)
    return str(directory)


def save_tiny_roberta(directory, seed=0, **config):
    """Write a two-layer RoBERTa masked language model, and return the overrides of `benchmark=roberta`."""
    import torch
    from transformers import RobertaConfig, RobertaForMaskedLM

    torch.manual_seed(seed)
    defaults = {"num_hidden_layers": 2, "max_position_embeddings": 514}
    RobertaForMaskedLM(RobertaConfig(**ENCODER_CONFIG | defaults | config)).save_pretrained(directory)
    save_tiny_tokenizer(directory, adds_special_tokens=True)
    settings = {
        "model": directory,
        "revision": "main",
        "epochs": 1,
        "frozen_layers": 0,
        "learning_rate": 0.01,
    }
    return [f"benchmark.{name}={value}" for name, value in settings.items()]


def write_tiny_onepass(directory, seed=0):
    """Write `directory/backbone` and `directory/heads`, and return the overrides that make OnePass use them.

    The heads give all default series, states and controls, and have a placebo. In Python, use
    `OnePass(str(directory / "heads"))`.
    """
    generator = np.random.default_rng(seed)

    def draw_array(*shape, scale=0.3):
        return generator.normal(scale=scale, size=shape).astype(np.float32)

    _write_llama_checkpoint(directory / "backbone", draw_array)
    template = Heads.load(DEFAULT_HEADS_DIRECTORY)
    arrays = {
        "prior": np.zeros(HIDDEN_SIZE, np.float32),
        "reference.pooled": draw_array(64, HIDDEN_SIZE),
        "reference.tokens": draw_array(64, HIDDEN_SIZE, scale=1),
        "sound_alikes": np.arange(300, 700, dtype=np.uint16).reshape(-1, 2),
        "ambiguity.words": pack_text("dog\noffice\norange\ntable\nday\ntime\nlike"),
        "ambiguity.values": np.linspace(0.1, 0.7, 7, dtype=np.float16),
    }
    for name, array in sorted(template.arrays.items()):
        if name.endswith(".weight"):
            arrays[name] = draw_array(len(array), HIDDEN_SIZE)
            arrays[name.replace(".weight", ".bias")] = draw_array(len(array))
    control_count = len(template.controls["bias"])
    controls = {"weight": draw_array(control_count, HIDDEN_SIZE), "bias": draw_array(control_count)}
    backbone = {"model": str(directory / "backbone"), "revision": "main", "layers": [1]}
    replace(template, **backbone, arrays=arrays, controls=controls).save(directory / "heads")
    return [f"tools.onepass.heads={directory / 'heads'}"]


def _write_llama_checkpoint(directory, draw_array):
    """Write a checkpoint for `LLAMA_CONFIG` without transformers."""
    save_tiny_tokenizer(directory)
    (directory / "config.json").write_text(json.dumps(LLAMA_CONFIG | {"model_type": "llama"}))
    tensors = {"embed_tokens": draw_array(VOCABULARY_SIZE, HIDDEN_SIZE), "norm": 1 + draw_array(HIDDEN_SIZE)}
    for layer in range(LLAMA_CONFIG["num_hidden_layers"]):
        for name in ("input_layernorm", "post_attention_layernorm"):
            tensors[f"layers.{layer}.{name}"] = 1 + draw_array(HIDDEN_SIZE)
        for name in ("self_attn.q", "self_attn.o", "mlp.gate", "mlp.up", "mlp.down"):
            tensors[f"layers.{layer}.{name}_proj"] = draw_array(HIDDEN_SIZE, HIDDEN_SIZE, scale=0.1)
        for name in ("self_attn.k", "self_attn.v"):
            tensors[f"layers.{layer}.{name}_proj"] = draw_array(HIDDEN_SIZE // 2, HIDDEN_SIZE, scale=0.1)
    tensors = {f"model.{name}.weight": tensor for name, tensor in tensors.items()}
    safetensors.numpy.save_file(tensors, directory / "model.safetensors", {"format": "pt"})


@cache
def _train_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY_SIZE,
        special_tokens=list(SPECIAL_TOKENS.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    prose = (PACKAGE / "tools/backends/calibration.txt").read_text(encoding="utf-8").splitlines()
    tokenizer.train_from_iterator([*make_toy_table()["text"], *prose], trainer)
    return tokenizer.to_str()
