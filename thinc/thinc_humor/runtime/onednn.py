"""oneDNN's int8 matrix product. torch does not document these operators, so they have a self-test."""

import torch
from torch import Tensor

ZERO_POINT = 128
"""Inputs are unsigned bytes, and this value represents 0."""
MAX_INT8 = 127
SELF_TEST_SHAPES = ((1, 576, 512), (37, 576, 200), (128, 96, 64))
"""The row, input and output counts. oneDNN selects its kernel by shape."""


class Int8Product:
    """The product of uint8 rows and the transpose of an int8 `weight`, scaled per output by `steps`."""

    def __init__(self, weight: Tensor, steps: Tensor) -> None:
        self.packed = torch.ops.onednn.qlinear_prepack(weight, None)
        self.steps = steps
        self.zeros = torch.zeros(len(steps), dtype=torch.int32)

    def __call__(self, integers: Tensor) -> Tensor:
        """Return the float32 product for `integers`, of shape (row_count, input_count)."""
        inputs = (integers, 1.0, ZERO_POINT)
        weights = (self.packed, self.steps, self.zeros)
        float_output: tuple[object, ...] = (None, 1.0, 0, torch.float32, "none", [], "")
        result: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, *weights, *float_output)
        return result


def matches_integer_reference() -> bool:
    """Return whether `Int8Product` runs and equals an int64 product over the whole quantized range."""
    generator = torch.Generator().manual_seed(0)
    for row_count, input_count, output_count in SELF_TEST_SHAPES:
        inputs = torch.randint(256, (row_count, input_count), generator=generator)
        weight = torch.randint(-MAX_INT8, MAX_INT8 + 1, (output_count, input_count), generator=generator)
        # The quantizer bounds the sum of adjacent weights, which CPUs without VNNI accumulate in int16.
        weight[:, 1::2] = (weight[:, ::2] + weight[:, 1::2]).clamp(-MAX_INT8, MAX_INT8) - weight[:, ::2]
        steps = 0.5 ** (torch.arange(output_count) % 8)  # Scaling by a power of 2 is exact.
        expected = ((inputs - ZERO_POINT) @ weight.T) * steps
        try:
            actual = Int8Product(weight.to(torch.int8), steps)(inputs.to(torch.uint8))
        except AttributeError, RuntimeError, TypeError:  # An operator is missing or has another signature.
            return False
        if actual.dtype != expected.dtype or not torch.equal(actual, expected):
            return False
    return True
