"""A forward pass for Llama checkpoints that computes each distinct prefix of a batch once.

transformers gives the same states, but it also spends matrix products on padding and on shared prefixes,
and importing it takes longer than reading a hundred texts. Any checkpoint that this module does not
recognize completely is left to transformers.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import rms_norm, scaled_dot_product_attention, silu

from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools.backends.layers import (
    FloatMatrix,
    InputStatistics,
    Int8Matrix,
    Int8OutputLayer,
    OutputLayer,
    PrefixTree,
    fetch_quantized_matrix,
    multiply_in_float64,
    quantize_matrix,
)

CALIBRATION_PATH = Path(__file__).with_name("calibration.txt")
"""Model-written texts of many kinds, on which the range of each matrix's inputs is measured for int8."""
CHECKPOINT_FILES = ["config.json", "tokenizer.json", "model*.safetensors"]
FUSED_MATRICES = {
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "mixed": ["self_attn.o_proj"],
    "up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}
"""A layer's matrices, each of which stacks the tensors that share an input. The names are in cache keys."""
VOCABULARY_WEIGHT = "lm_head"

REQUIRED_KEYS = {
    "model_type", "bos_token_id", "hidden_size", "intermediate_size", "max_position_embeddings",
    "num_attention_heads", "num_hidden_layers", "rms_norm_eps", "vocab_size",
}  # fmt: skip
OPTIONAL_KEYS = {
    "head_dim", "num_key_value_heads", "rope_parameters", "rope_scaling", "rope_theta", "tie_word_embeddings",
}  # fmt: skip
IGNORED_KEYS = {
    "_name_or_path", "attention_dropout", "dtype", "eos_token_id", "initializer_range", "is_llama_config",
    "pad_token_id", "pretraining_tp", "torch_dtype", "transformers.js_config", "transformers_version",
    "use_cache",
}  # fmt: skip
"""Config keys that do not affect inference."""
SUPPORTED_VALUES: dict[str, list[object]] = {
    "model_type": ["llama"],
    "architectures": [None, ["LlamaForCausalLM"], ["LlamaModel"]],
    "hidden_act": ["silu"],
    "attention_bias": [False],
    "mlp_bias": [False],
    "rope_interleaved": [False],
}
FLOAT_DTYPES = ("F32", "F16", "BF16")


type Matrices = Mapping[str, Callable[[Tensor], Tensor]]


class TensorSpec(NamedTuple):
    """The header of a tensor in a safetensors file."""

    name: str
    dtype: str
    shape: list[int]


class LlamaWeights:
    """The tensors of a checkpoint, which are read on demand, so that unused ones take no memory.

    Parameters
    ----------
    directory : Path
        The directory with `CHECKPOINT_FILES`.
    revision : str
        The model's commit, or the digest of its files.
    """

    def __init__(self, directory: Path, revision: str) -> None:
        self.directory = directory
        self.revision = revision
        self.locations = {}
        self.specs: list[TensorSpec] = []
        for path in directory.glob("model*.safetensors"):
            with safe_open(path, "pt") as file:
                for key in file.offset_keys():
                    name, header = key.removeprefix("model.").removesuffix(".weight"), file.get_slice(key)
                    self.locations[name] = (path, key)
                    self.specs.append(TensorSpec(name, header.get_dtype(), header.get_shape()))

    def load_tensor(self, name: str) -> Tensor:
        """Read the tensor `name`, which omits the prefix `model.` and the suffix `.weight`."""
        path, key = self.locations[name]
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(key)
        return tensor

    def load_matrix(self, name: str) -> Tensor:
        """Read the matrix `name`: `VOCABULARY_WEIGHT`, or a fused matrix such as `layers.0.qkv`."""
        if name == VOCABULARY_WEIGHT:
            return self.load_tensor(name if name in self.locations else "embed_tokens")
        layer, _, matrix = name.rpartition(".")
        return torch.cat([self.load_tensor(f"{layer}.{part}") for part in FUSED_MATRICES[matrix]])


class LlamaBackend:
    """A `Backend` for the checkpoints that `supports_config` and `supports_weights` accept.

    Only the matrix products are in bf16 or int8. With everything in bf16, the error is four times as large.

    Parameters
    ----------
    weights : LlamaWeights
        The checkpoint's tensors.
    config : mapping
        The content of config.json.
    hardware : Hardware
        A resolved device and precision.
    depth : int or None
        If given, only this many layers are loaded, and no output layer, so the model cannot predict tokens.
    """

    output_layer: OutputLayer

    def __init__(
        self, weights: LlamaWeights, config: Mapping[str, Any], hardware: Hardware, depth: int | None
    ) -> None:
        self.weights = weights
        self.config = config
        self.hardware = hardware
        self.tokenizer = Tokenizer.from_str(
            (weights.directory / "tokenizer.json").read_text(encoding="utf-8")
        )
        disable_padding_and_truncation(self.tokenizer)
        self.start_token: int = config["bos_token_id"]
        self.max_positions: int = config["max_position_embeddings"]
        self.embeddings = weights.load_tensor("embed_tokens").to(hardware.device)
        self.norm_weights = {
            name: weights.load_tensor(name).to(hardware.device, torch.float32)
            for name in weights.locations
            if name.endswith("norm")
        }
        self.query_count, self.key_value_count, head_size = _get_head_layout(config)
        theta = _get_rope_parameters(config).get("rope_theta") or config.get("rope_theta", 10_000)
        self.frequencies = (1 / theta ** (torch.arange(0, head_size, 2) / head_size)).to(hardware.device)
        self.layer_count: int = config["num_hidden_layers"]
        self.depth = self.layer_count if depth is None else min(depth, self.layer_count)
        self.matrix_names = [
            f"layers.{layer}.{name}" for layer in range(self.depth) for name in FUSED_MATRICES
        ]
        self.matrices: Matrices = {name: self._load_layer(name, Int8Matrix) for name in self.matrix_names}
        if depth is None:
            self.output_layer = self._load_layer(VOCABULARY_WEIGHT, Int8OutputLayer)

    def compute_states(self, tree: PrefixTree, layers: Sequence[int]) -> list[Tensor]:
        """Return the states of the nodes of `tree` after each of `layers`."""
        states = enumerate(self._iterate_states(tree, self.matrices, max(layers)))
        selected = {layer: state for layer, state in states if layer in layers}
        return [selected[layer] for layer in layers]

    def compute_states_and_contexts(
        self, tree: PrefixTree, layers: Sequence[int]
    ) -> tuple[list[Tensor], Tensor]:
        """Return `compute_states(tree, layers)`, and the normalized final state of each node."""
        *states, final_state = self.compute_states(tree, [*layers, self.layer_count])
        return states, self._apply_norm(final_state, "norm")

    def _iterate_states(self, tree: PrefixTree, matrices: Matrices, depth: int) -> Iterator[Tensor]:
        """Yield the embeddings of the nodes of `tree`, and then their states after each of `depth` layers."""
        angles = torch.arange(tree.paths.shape[1]).to(self.frequencies)[:, None, None] * self.frequencies
        cos, sin = angles.cos().repeat(1, 1, 2), torch.cat([-angles.sin(), angles.sin()], dim=-1)
        state = self.embeddings[tree.tokens].float()
        yield state
        for layer in (f"layers.{index}" for index in range(depth)):
            qkv = matrices[f"{layer}.qkv"](self._apply_norm(state, f"{layer}.input_layernorm"))
            state = state + matrices[f"{layer}.mixed"](self._apply_attention(qkv, tree, cos, sin))
            gate_and_up = matrices[f"{layer}.up"](
                self._apply_norm(state, f"{layer}.post_attention_layernorm")
            )
            gate, up = gate_and_up.chunk(2, dim=-1)
            state += matrices[f"{layer}.down"](silu(gate).mul_(up))
            yield state

    def _apply_norm(self, state: Tensor, name: str) -> Tensor:
        return rms_norm(state, state.shape[-1:], self.norm_weights[name], self.config["rms_norm_eps"])

    def _apply_attention(self, qkv: Tensor, tree: PrefixTree, cos: Tensor, sin: Tensor) -> Tensor:
        """Expand the per-node `qkv` to the paths of `tree`, apply rotary attention, and gather the nodes."""
        heads = qkv.index_select(0, tree.paths.flatten()).view(*tree.paths.shape, -1, cos.shape[-1])
        rotated = heads[:, :, : self.query_count + self.key_value_count]
        rotated.copy_(rotated.float().mul(cos).addcmul_(rotated.roll(cos.shape[-1] // 2, -1), sin))
        head_counts = [self.query_count, self.key_value_count, self.key_value_count]
        queries, keys, values = heads.transpose(1, 2).split(head_counts, dim=1)
        attended = scaled_dot_product_attention(queries, keys, values, is_causal=True, enable_gqa=True)
        return tree.gather_nodes(attended.transpose(1, 2))

    def _load_layer[Layer: (Int8Matrix, Int8OutputLayer)](
        self, name: str, int8_class: type[Layer]
    ) -> FloatMatrix | Layer:
        """Load the matrix `name` at the hardware's precision, as an `int8_class` if that is int8."""
        if self.hardware.precision != "int8":
            return FloatMatrix(self.weights.load_matrix(name).to(self.hardware.device, self.hardware.dtype))
        arrays = fetch_quantized_matrix(
            [self.weights.revision, CALIBRATION_PATH.read_bytes(), name],
            lambda: quantize_matrix(self.weights.load_matrix(name), self._input_statistics[name]),
        )
        return int8_class(arrays)

    @cached_property
    def _input_statistics(self) -> dict[str, InputStatistics]:
        """Statistics of each matrix's inputs on the calibration texts. One matrix is in memory at a time."""
        statistics = {}

        def record_and_multiply(name: str, rows: Tensor) -> Tensor:
            statistics[name] = InputStatistics.from_rows(rows)
            return multiply_in_float64(rows, self.weights.load_matrix(name)).float()

        lines = CALIBRATION_PATH.read_text(encoding="utf-8").splitlines()
        sequences = [self.tokenizer.encode(line, add_special_tokens=False).ids for line in lines]
        tree = PrefixTree.from_sequences(sequences, self.start_token, max(map(len, sequences)) + 1, "cpu")
        matrices = {name: partial(record_and_multiply, name) for name in self.matrix_names}
        *_, final_state = self._iterate_states(tree, matrices, self.depth)
        return statistics | {
            VOCABULARY_WEIGHT: InputStatistics.from_rows(self._apply_norm(final_state, "norm"))
        }


def disable_padding_and_truncation(tokenizer: Tokenizer) -> None:
    """Switch off the padding and truncation that the file of `tokenizer` can enable."""
    tokenizer.no_padding()
    tokenizer.no_truncation()


def supports_config(config: Mapping[str, Any]) -> bool:
    """Return whether `LlamaBackend` implements every setting in `config`, the content of config.json."""
    rope_parameters = _get_rope_parameters(config)
    return (
        config.keys() <= {*REQUIRED_KEYS, *OPTIONAL_KEYS, *IGNORED_KEYS, *SUPPORTED_VALUES}
        and all(config.get(key) is not None for key in REQUIRED_KEYS)
        and all(config[key] in values for key, values in SUPPORTED_VALUES.items() if key in config)
        and not (config.get("rope_parameters") and config.get("rope_scaling"))
        and rope_parameters.get("rope_type") == "default"
        and rope_parameters.keys() <= {"rope_type", "rope_theta"}
    )


def supports_weights(weights: LlamaWeights, config: Mapping[str, Any]) -> bool:
    """Return whether `weights` has exactly the tensors that `config` implies, all in floating point."""
    # Old checkpoints store the rotary frequencies, which transformers also recomputes.
    specs = [spec for spec in weights.specs if not spec.name.endswith(".rotary_emb.inv_freq")]
    shapes = sorted((spec.name, spec.shape) for spec in specs)
    return shapes == sorted(_get_expected_shapes(config).items()) and all(
        spec.dtype in FLOAT_DTYPES for spec in specs
    )


def _get_rope_parameters(config: Mapping[str, Any]) -> Mapping[str, Any]:
    return config.get("rope_parameters") or config.get("rope_scaling") or {"rope_type": "default"}


def _get_head_layout(config: Mapping[str, Any]) -> tuple[int, int, int]:
    """Return the number of query heads, the number of key-value heads, and the size of a head."""
    query_count = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // query_count
    return query_count, config.get("num_key_value_heads") or query_count, head_size


def _get_expected_shapes(config: Mapping[str, Any]) -> dict[str, list[int]]:
    hidden_size, intermediate_size = config["hidden_size"], config["intermediate_size"]
    query_count, key_value_count, head_size = _get_head_layout(config)
    layer_shapes = {
        "input_layernorm": [hidden_size],
        "post_attention_layernorm": [hidden_size],
        "self_attn.q_proj": [query_count * head_size, hidden_size],
        "self_attn.k_proj": [key_value_count * head_size, hidden_size],
        "self_attn.v_proj": [key_value_count * head_size, hidden_size],
        "self_attn.o_proj": [hidden_size, query_count * head_size],
        "mlp.gate_proj": [intermediate_size, hidden_size],
        "mlp.up_proj": [intermediate_size, hidden_size],
        "mlp.down_proj": [hidden_size, intermediate_size],
    }
    shapes = {"embed_tokens": [config["vocab_size"], hidden_size], "norm": [hidden_size]}
    if not config.get("tie_word_embeddings"):
        shapes[VOCABULARY_WEIGHT] = shapes["embed_tokens"]
    layers = product(range(config["num_hidden_layers"]), layer_shapes.items())
    return shapes | {f"layers.{index}.{name}": shape for index, (name, shape) in layers}
