"""The device and precision of neural models. `--help` imports it, so libraries load lazily."""

import os
import platform
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thinc_humor.runtime.errors import InputError, check_choice

if TYPE_CHECKING:
    import torch

DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "int8", "bf16", "fp32")
CODE_PATH = "code_path"
"""The entry of an identity that names the kernels. It keys the cache, but not runs or studies."""
GPU_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/nvmap")
"""The Linux device files of NVIDIA, AMD, WSL and Jetson GPUs."""
CPU_INFO = Path("/proc/cpuinfo")
VECTOR_FLAG = re.compile(r"avx.*|amx.*|fma|sve.*|bf16|i8mm")
DISPATCH_VARIABLES = (
    "ATEN_CPU_CAPABILITY",
    "ONEDNN_MAX_CPU_ISA",
    "DNNL_MAX_CPU_ISA",
    "MKL_ENABLE_INSTRUCTIONS",
    "MKL_CBWR",
)
"""The environment variables that override the choice of kernels in ATen, oneDNN and MKL."""


@dataclass
class Hardware:
    """The device and numeric precision of neural models (config key `hardware`).

    Attributes
    ----------
    device : {"auto", "cpu", "cuda", "mps"}
        The device. `auto` prefers CUDA, then MPS.
    precision : {"auto", "int8", "bf16", "fp32"}
        The precision. `auto` is int8 for a quantizable model on an x86 CPU with AVX2, else bf16 if the device
        supports it, else fp32.
    """

    device: str = "auto"
    precision: str = "auto"

    def __post_init__(self) -> None:
        check_choice("device", self.device, DEVICES)
        check_choice("precision", self.precision, PRECISIONS)

    def resolve(self, can_quantize: bool = False) -> Hardware:
        """Return a copy in which `auto` is replaced by the best available device and precision.

        Unless `can_quantize`, `int8` is treated as `auto`. If the int8 operators fail their
        self-test, `int8` becomes `fp32`.
        """
        devices = list_devices()
        device = devices[0] if self.device == "auto" else self.device
        if device not in devices:
            raise InputError(f"This machine has no '{device}' device. Choose from: {', '.join(devices)}.")
        if self.precision in ("bf16", "fp32"):
            return Hardware(device, self.precision)
        requests_int8 = can_quantize and self.precision == "int8"
        if requests_int8 and (self.device not in ("auto", "cpu") or not has_avx2()):
            raise InputError("int8 runs only on an x86 processor with AVX2. Use the precision auto.")
        if requests_int8 or (can_quantize and device == "cpu" and has_avx2()):
            return Hardware("cpu", "int8" if has_exact_int8() else "fp32")
        return Hardware(device, "bf16" if _has_bf16(device) else "fp32")

    def get_identity(self, can_quantize: bool = False) -> dict[str, str]:
        """Return the part of a cache key that depends on the hardware.

        Results in int8 and bf16 differ between kernels, so `code_path` names the device or, for a CPU, its
        capability. Results in fp32 agree up to rounding, and are shared between machines.
        """
        resolved = self.resolve(can_quantize)
        if resolved.precision == "fp32":
            return {"precision": "fp32"}
        return {"precision": resolved.precision, CODE_PATH: self._get_code_path(resolved.device)}

    def _get_code_path(self, device: str) -> str:
        return get_cpu_capability() if device == "cpu" else device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of weights that are not quantized."""
        import torch

        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        """Return a mixed-precision context for bf16. Pure bf16 has four times its error against fp32."""
        import torch

        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")


def omit_code_path(identity: Mapping[str, Any]) -> dict[str, Any]:
    """Return `identity` without its `CODE_PATH` entry, so that it is equal on every node."""
    return {name: value for name, value in identity.items() if name != CODE_PATH}


def list_devices() -> list[str]:
    """Return the available devices, fastest first. torch is imported only if a GPU can be present."""
    if sys.platform == "linux" and not any(Path(file).exists() for file in GPU_FILES):
        return ["cpu"]
    import torch

    availability = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    return [name for name, available in availability.items() if available]


def _has_bf16(device: str) -> bool:
    import torch

    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device == "mps":
        return bool(torch.backends.mps.is_macos_or_newer(14, 0))
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16", "bf16"))


@cache
def get_cpu_capability() -> str:
    """Return the CPU's vendor and vector instruction sets, and any overrides in `DISPATCH_VARIABLES`."""
    overrides = [f"{name}={value.lower()}" for name in DISPATCH_VARIABLES if (value := os.environ.get(name))]
    return " ".join([_describe_processor(), *overrides])


def has_avx2() -> bool:
    """Return whether this CPU supports AVX2."""
    import numpy as np

    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return "X86_V3" in [*extensions["baseline"], *extensions.get("found", [])]


@cache
def has_exact_int8() -> bool:
    """Return whether oneDNN's int8 operators pass their self-test.

    The result is cached per CPU capability and torch version, so a warm run does not import torch for it.
    """
    from importlib.metadata import version

    import numpy as np

    from thinc_humor.runtime.arrays import Arrays
    from thinc_humor.runtime.cache import fetch_from_default_cache
    from thinc_humor.runtime.hashing import compute_digest

    def run_self_test() -> Arrays:
        from thinc_humor.runtime.onednn import matches_integer_reference

        return {"passed": np.array([matches_integer_reference()])}

    key = compute_digest("int8 self-test", get_cpu_capability(), version("torch"))
    return bool(fetch_from_default_cache(key, run_self_test)["passed"][0])


def _describe_processor() -> str:
    """Return the CPU's vector flags and its vendor, since MKL selects other kernels on AMD than on Intel."""
    if not CPU_INFO.exists():
        return platform.processor()
    with CPU_INFO.open() as file:
        lines = [line.partition(":") for line in takewhile(str.strip, file)]  # The first core's block.
    fields = {name.strip(): value.strip() for name, _, value in lines}
    flags = filter(VECTOR_FLAG.fullmatch, fields.get("flags", fields.get("Features", "")).split())
    return " ".join([fields.get("vendor_id", platform.machine()), *sorted(flags)])
