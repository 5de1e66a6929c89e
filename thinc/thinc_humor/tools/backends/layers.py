"""Building blocks of a forward pass: the prefix tree of a batch, and linear layers in float and in int8.

The sums of an int8 product are exact, so no text's result depends on its batch.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol, Self, override

import torch
from torch import Tensor
from torch.nn.functional import linear

from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.cache import fetch_from_default_cache
from thinc_humor.runtime.hardware import get_cpu_capability
from thinc_humor.runtime.hashing import compute_digest
from thinc_humor.runtime.onednn import MAX_INT8, ZERO_POINT, Int8Product

VOCABULARY_CHUNK_SIZE = 512
"""The number of tokens whose logits are computed at once, so that they stay in the CPU cache."""
BITS_PER_NAT = 1 / math.log(2)
"""Logits are scaled to bits, since `exp2` is faster than `exp`."""
INT8_VERSION = 1
EPSILON = 1e-6
ROTATION_BLOCK_SIZE = 32
QUANTIZATION_CHUNK_ROWS = 1024
"""The number of rows that are quantized at once. In float64, a matrix can take hundreds of megabytes."""


@dataclass
class PrefixTree:
    """A batch of token sequences as a trie, so that a prefix is computed once for all that share it.

    Node 0 is the start token.

    Attributes
    ----------
    tokens, parents : Tensor of shape (node_count,)
        The token id and the parent node of each node.
    paths : Tensor of shape (sequence_count, width)
        The nodes of each sequence. Padding is on the right, where no token of a causal model attends to it.
    first_positions : Tensor of shape (node_count,)
        The index of each node's first occurrence in the flattened `paths`.
    """

    tokens: Tensor
    parents: Tensor
    paths: Tensor
    first_positions: Tensor

    @classmethod
    def from_sequences(
        cls, sequences: Sequence[Sequence[int]], start_token: int, width: int, device: str
    ) -> Self:
        """Build the tree of `sequences` on `device`, each after `start_token` and padded to `width`."""
        nodes = {(-1, start_token): 0}
        first_positions = [0]
        paths = [[0] * width for _ in sequences]
        for row, (sequence, path) in enumerate(zip(sequences, paths, strict=True)):
            for depth, token in enumerate(sequence, start=1):
                path[depth] = nodes.setdefault((path[depth - 1], token), len(nodes))
                if len(first_positions) < len(nodes):
                    first_positions.append(row * width + depth)
        parents, tokens = zip(*nodes, strict=True)
        return cls(
            *(torch.tensor(values, device=device) for values in (tokens, parents, paths, first_positions))
        )

    def gather_nodes(self, padded: Tensor) -> Tensor:
        """Return one row per node from `padded`, of shape (sequence_count, width, ...)."""
        return padded.reshape(self.paths.numel(), -1).index_select(0, self.first_positions)


class OutputLayer(Protocol):
    """Maps contexts, which are the vectors from which next tokens are predicted, to logits in bits."""

    def select_logits(self, contexts: Tensor, token_ids: Tensor) -> Tensor:
        """Return, for each row of `contexts`, the logits of the few tokens in its row of `token_ids`."""

    def iterate_logits(self, contexts: Tensor, shift: Tensor) -> Iterator[Tensor]:
        """Yield all logits of `contexts` plus their row's `shift`, in writable chunks of columns."""


class IdentityOutputLayer(OutputLayer):
    """The output layer for contexts that already are logits, in nats."""

    @override
    def select_logits(self, contexts: Tensor, token_ids: Tensor) -> Tensor:
        return contexts.gather(1, token_ids).float() * BITS_PER_NAT

    @override
    def iterate_logits(self, contexts: Tensor, shift: Tensor) -> Iterator[Tensor]:
        chunks = contexts.split(_get_chunk_size(contexts), dim=1)
        return (shift.add(chunk, alpha=BITS_PER_NAT) for chunk in chunks)


@dataclass
class FloatMatrix(OutputLayer):
    """A hidden or output layer whose `weight` is in fp32 or bf16."""

    weight: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        """Multiply `rows` by the transposed weight."""
        return linear(rows.to(self.weight.dtype), self.weight)

    @override
    def select_logits(self, contexts: Tensor, token_ids: Tensor) -> Tensor:
        return (self.weight[token_ids].float() @ self._scale_to_bits(contexts).float()[..., None])[..., 0]

    @override
    def iterate_logits(self, contexts: Tensor, shift: Tensor) -> Iterator[Tensor]:
        contexts = self._scale_to_bits(contexts)
        rounded_shift = shift.to(contexts.dtype)  # It is added before the product is rounded to bf16.
        remainder = shift - rounded_shift
        for chunk in self.weight.split(_get_chunk_size(contexts)):
            logits = torch.addmm(rounded_shift, contexts, chunk.T)
            yield logits if rounded_shift is shift else logits + remainder

    def _scale_to_bits(self, contexts: Tensor) -> Tensor:
        return (contexts * BITS_PER_NAT).to(self.weight.dtype)


def _get_chunk_size(contexts: Tensor) -> int:
    """Return the columns per chunk of logits. With small chunks, a GPU would wait for Python."""
    return VOCABULARY_CHUNK_SIZE * (1 if contexts.is_cpu else 16)


@dataclass
class InputStatistics:
    """Per-channel statistics of a matrix's inputs on the calibration texts.

    Attributes
    ----------
    mean, std : Tensor of shape (input_size,)
        Mean and standard deviation, without the start token, whose activations are outliers.
    start_row : Tensor of shape (input_size,)
        The input at the start token.
    """

    mean: Tensor
    std: Tensor
    start_row: Tensor

    @classmethod
    def from_rows(cls, rows: Tensor) -> Self:
        """Summarize the inputs `rows`, of which the first is the start token's."""
        rows = rows.double()
        return cls(rows[1:].mean(dim=0), rows[1:].std(dim=0), rows[0])


def quantize_matrix(weight: Tensor, inputs: InputStatistics) -> Arrays:
    """Return the arrays of an int8 layer for `weight`, calibrated on the statistics `inputs`.

    The layer centers, smooths and rotates its inputs before it rounds them. Smoothing divides each channel's
    magnitude evenly between inputs and weights, as SmoothQuant does with alpha 0.5 (Xiao et al., 2023).
    """
    chunks = weight.split(QUANTIZATION_CHUNK_ROWS)
    norms = torch.stack([chunk.double().square().sum(dim=0) for chunk in chunks]).sum(dim=0).sqrt()
    smoothing = (norms.clamp(min=EPSILON) / inputs.std.clamp(min=EPSILON)).sqrt()
    rounded = zip(*(_round_weights(chunk / smoothing) for chunk in chunks), strict=True)
    integers, scales = map(torch.cat, rounded)
    bias, start_output = multiply_in_float64(torch.stack([inputs.mean, inputs.start_row]), weight)
    offset = -inputs.mean * smoothing
    floats = {"smoothing": smoothing, "offset": offset, "steps": scales, "bias": bias, "start": start_output}
    return {name: tensor.float().numpy() for name, tensor in floats.items()} | {"weight": integers.numpy()}


def fetch_quantized_matrix(source: object, quantize: Callable[[], Arrays]) -> Arrays:
    """Return the cached result of `quantize` for the matrix that `source` identifies.

    The cache key includes the CPU capability, since calibration depends on the CPU kernels.
    """
    return fetch_from_default_cache(
        compute_digest("int8", INT8_VERSION, get_cpu_capability(), source), quantize
    )


def multiply_in_float64(rows: Tensor, weight: Tensor) -> Tensor:
    """Return `rows @ weight.T`. In fp32, it would depend on the thread count, as would all later rounding."""
    chunks = weight.split(QUANTIZATION_CHUNK_ROWS)
    return torch.cat([rows.double() @ chunk.double().T for chunk in chunks], dim=1)


def _round_weights(smoothed: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rotated weights `smoothed` as int8, and the scale of each row."""
    rotated = _rotate_blocks(smoothed)
    # Without VNNI, two adjacent products are added in 16 bits, so the sum of adjacent weights must fit too.
    pair_sums = rotated[:, :-1:2] + rotated[:, 1::2]
    scales = torch.cat([rotated, pair_sums], dim=1).abs().amax(dim=1).clamp(min=EPSILON) / MAX_INT8
    return (rotated / scales[:, None]).round().to(torch.int8), scales


def _rotate_blocks(rows: Tensor) -> Tensor:
    """Apply a blockwise Hadamard rotation to `rows`, which preserves dot products.

    It spreads an outlier, which would determine the scale of its whole row, over a block of channels.
    """
    block_size = math.gcd(rows.shape[1], ROTATION_BLOCK_SIZE)
    return (rows.view(-1, block_size) @ _build_hadamard_matrix(block_size, rows.dtype)).view(rows.shape)


@cache
def _build_hadamard_matrix(size: int, dtype: torch.dtype) -> Tensor:
    signs = [[(-1) ** (row & column).bit_count() for column in range(size)] for row in range(size)]
    return torch.tensor(signs, dtype=dtype) / math.sqrt(size)


class _Int8Layer:
    """Base class of the layers that are built from `arrays`, a result of `quantize_matrix`."""

    def __init__(self, arrays: Arrays) -> None:
        self.scales, self.smoothing, self.offset, self.bias, self.start_output = (
            torch.from_numpy(arrays[name]) for name in ("steps", "smoothing", "offset", "bias", "start")
        )

    def quantize_rows(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the inputs `rows` as uint8, and the scale of each row."""
        smoothed = _rotate_blocks(torch.addcmul(self.offset, rows, self.smoothing))
        scales = smoothed.abs().amax(dim=1, keepdim=True).clamp_(min=EPSILON).div_(MAX_INT8)
        # torch converts through int16 four times faster than directly to uint8.
        return smoothed.div_(scales).add_(ZERO_POINT + 0.5).to(torch.int16).to(torch.uint8), scales


class Int8Matrix(_Int8Layer):
    """A hidden layer in int8, from `arrays`, a result of `quantize_matrix`."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.product = Int8Product(torch.from_numpy(arrays["weight"]), self.scales)

    def __call__(self, rows: Tensor) -> Tensor:
        """Multiply `rows` by the transposed weight. Row 0 must be the start token, whose output is stored."""
        integers, scales = self.quantize_rows(rows)
        result = self.product(integers)
        torch.addcmul(self.bias, result, scales, out=result)
        result[0] = self.start_output
        return result


class Int8OutputLayer(_Int8Layer, OutputLayer):
    """An output layer in int8, from `arrays`, a result of `quantize_matrix`."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self.weight = torch.from_numpy(arrays["weight"])
        self.bias = self.bias * BITS_PER_NAT
        self.scales = self.scales * BITS_PER_NAT
        weights, scales = self.weight.split(VOCABULARY_CHUNK_SIZE), self.scales.split(VOCABULARY_CHUNK_SIZE)
        self.products = list(map(Int8Product, weights, scales, strict=True))

    @override
    def select_logits(self, contexts: Tensor, token_ids: Tensor) -> Tensor:
        integers, scales = self.quantize_rows(contexts)
        sums = (self.weight[token_ids] * (integers.int() - ZERO_POINT)[:, None]).sum(dim=-1)
        return sums * self.scales[token_ids] * scales + self.bias[token_ids]

    @override
    def iterate_logits(self, contexts: Tensor, shift: Tensor) -> Iterator[Tensor]:
        integers, scales = self.quantize_rows(contexts)
        for product, bias in zip(self.products, self.bias.split(VOCABULARY_CHUNK_SIZE), strict=True):
            logits = product(integers)
            yield torch.addcmul(bias, logits, scales, out=logits).add_(shift)
