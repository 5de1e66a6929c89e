"""The int8 self-test, and the part of a cache key that depends on the hardware."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from thinc_humor.runtime import hardware, onednn
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.tools import executor
from thinc_humor.tools.backends.layers import fetch_quantized_matrix
from thinc_humor.tools.onepass import OnePass
from thinc_humor.tools.prefixes import Classifier
from thinc_humor.tools.tool import compute_tool_digest

CPU_INFO = "vendor_id\t: {}\ncpu MHz\t\t: {}\nflags\t\t: fpu avx2 fma {}\n\nvendor_id\t: SecondCore\n"


def clear_memoized_results():
    hardware.get_cpu_capability.cache_clear()
    hardware.has_exact_int8.cache_clear()


@pytest.fixture(autouse=True)
def isolate_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "cache"))
    clear_memoized_results()
    yield
    clear_memoized_results()


@pytest.fixture
def set_processor(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(hardware, "has_avx2", lambda: True)
    monkeypatch.setattr(onednn, "matches_integer_reference", lambda: True)

    def set_processor(vendor="GenuineIntel", frequency=2000, flags="", **overrides):
        hardware.CPU_INFO.write_text(CPU_INFO.format(vendor, frequency, flags))
        for name in hardware.DISPATCH_VARIABLES:
            monkeypatch.setenv(name, overrides.get(name, ""))
        clear_memoized_results()

    return set_processor


def compute_keys():
    tools = {name: OnePass(hardware=Hardware("cpu", name)) for name in ("int8", "bf16", "fp32")}
    tools["classifier"] = Classifier("a/b", {"x": 0}, revision="0" * 40, hardware=Hardware("cpu", "bf16"))
    return {name: compute_tool_digest(tool) for name, tool in tools.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"flags": "avx512f avx512_vnni"},
        {"flags": "avx_vnni"},
        {"vendor": "AuthenticAMD"},
        {"ATEN_CPU_CAPABILITY": "default"},
        {"ONEDNN_MAX_CPU_ISA": "AVX2"},
        {"DNNL_MAX_CPU_ISA": "AVX2"},
    ],
)
def test_cpu_capability_changes_every_key_except_fp32(set_processor, change):
    set_processor()
    before = compute_keys()
    set_processor(**change)
    assert [name for name, key in compute_keys().items() if key == before[name]] == ["fp32"]


def test_unrelated_cpu_fields_change_no_key(set_processor):
    set_processor()
    before = compute_keys()
    set_processor(frequency=3000, flags="hypervisor")
    assert compute_keys() == before


def test_quantized_weights_are_cached_per_cpu_capability(set_processor):
    loaded = []
    for index, flags in enumerate(["", "avx_vnni", ""]):
        set_processor(flags=flags)
        loaded.append(
            fetch_quantized_matrix("matrix", lambda index=index: {"value": np.array([index])})["value"].item()
        )
    assert loaded == [0, 1, 0]


def test_device_changes_the_key_in_bf16_only(monkeypatch):
    monkeypatch.setattr(hardware, "list_devices", lambda: ["cuda", "mps", "cpu"])
    for precision, key_count in {"bf16": 3, "fp32": 1}.items():
        keys = {
            compute_tool_digest(OnePass(hardware=Hardware(device, precision)))
            for device in ("cpu", "cuda", "mps")
        }
        assert len(keys) == key_count


def raise_missing_operator(self, integers):
    return torch.ops.onednn.removed_operator(integers)


def call_with_wrong_signature(self, integers):
    return torch.ops.onednn.qlinear_pointwise(integers)


def saturate_inputs(self, integers, call=onednn.Int8Product.__call__):
    return call(self, integers.clamp(max=254))


@pytest.mark.parametrize("fault", [raise_missing_operator, call_with_wrong_signature, saturate_inputs])
def test_failed_self_test_selects_fp32(monkeypatch, fault):
    monkeypatch.setattr(hardware, "has_avx2", lambda: True)
    monkeypatch.setattr(hardware, "_has_bf16", lambda _: True)
    monkeypatch.setattr(onednn.Int8Product, "__call__", fault)
    expected = OnePass(hardware=Hardware("cpu", "fp32")).identity()
    assert expected["precision"] == "fp32"
    for precision in ("auto", "int8"):
        assert OnePass(hardware=Hardware("cpu", precision)).identity() == expected


def test_ray_worker_that_fails_the_self_test_refuses_int8(set_processor, monkeypatch):
    set_processor()
    monkeypatch.setattr(onednn, "matches_integer_reference", lambda: False)
    with pytest.raises(InputError, match=r"hardware\.precision=fp32"):
        executor._read_on_worker(OnePass(hardware=Hardware("cpu", "int8")), "key", {0: "A text."})


def test_self_test_runs_once_and_a_warm_process_does_not_import_torch():
    has_exact_int8 = hardware.has_exact_int8()
    assert has_exact_int8 or not hardware.has_avx2()
    program = (
        "import sys; from thinc_humor.runtime.hardware import has_exact_int8; "
        "print(has_exact_int8(), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output.split() == [str(has_exact_int8), "False"]


def test_auto_selects_int8_only_for_a_quantizable_model_with_avx2(set_processor, monkeypatch):
    set_processor()
    assert Hardware("cpu").resolve(can_quantize=True).precision == "int8"
    assert Hardware("cpu", "int8").resolve() == Hardware("cpu").resolve() != Hardware("cpu", "int8")
    monkeypatch.setattr(hardware, "has_avx2", lambda: False)
    monkeypatch.setattr(hardware, "_has_bf16", lambda _: False)
    assert Hardware("cpu").resolve(can_quantize=True).precision == "fp32"
    with pytest.raises(InputError, match="AVX2"):
        Hardware(precision="int8").resolve(can_quantize=True)


def test_help_and_score_do_not_import_numpy():
    program = (
        "import sys, thinc_humor.cli.main, thinc_humor.reddit.word_scores; print('numpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
