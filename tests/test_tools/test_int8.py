"""The int8 forward pass is close to fp32, independent of the batch, and cached."""

import numpy as np
import pytest
import torch
from runs import JOKE, read_series
from tiny_models import write_tiny_onepass

from thinc_humor import Detector
from thinc_humor.harness.composition import compose_config
from thinc_humor.runtime.hardware import Hardware, has_avx2
from thinc_humor.tools.backends import llama
from thinc_humor.tools.backends.layers import (
    FloatMatrix,
    InputStatistics,
    Int8Matrix,
    Int8OutputLayer,
    quantize_matrix,
)
from thinc_humor.tools.onepass import BACKBONE_SERIES, PUNCHLINE_SERIES, OnePass
from thinc_humor.tools.tool import compute_tool_digest

INT8 = Hardware(precision="int8")
pytestmark = pytest.mark.skipif(not has_avx2(), reason="needs AVX2")


@pytest.fixture(scope="module")
def texts():
    return list(compose_config("dataset.limit=14").dataset.load().table["text"])


@pytest.fixture
def rows():
    """As in a Llama: a few channels are far larger than the rest, and the start token is larger still."""
    rows = torch.randn(200, 96, generator=torch.manual_seed(0)) + 3
    rows[:, :2] *= 50
    rows[0] *= 1000
    return rows


def test_product_is_accurate_with_outlier_channels_and_exact_for_the_start_token(rows):
    weight = torch.randn(40, 96)
    expected, actual = (
        rows @ weight.T,
        Int8Matrix(quantize_matrix(weight, InputStatistics.from_rows(rows)))(rows),
    )
    assert (actual - expected)[1:].std() < 0.01 * expected[1:].std(dim=0).mean()
    torch.testing.assert_close(actual[0], expected[0], rtol=1e-3, atol=0)


def test_adjacent_products_cannot_overflow_int16(rows):
    weight = quantize_matrix(torch.randn(500, 96), InputStatistics.from_rows(rows))["weight"].astype(int)
    assert 120 < np.abs(weight[:, ::2] + weight[:, 1::2]).max() <= 2**15 // 255


def test_selected_logits_equal_those_of_the_full_vocabulary(rows):
    weight, token_ids, contexts = torch.randn(1100, 96) / 100, torch.randint(1100, (199, 3)), rows[1:]
    layer = Int8OutputLayer(quantize_matrix(weight, InputStatistics.from_rows(rows)))
    all_logits = torch.cat(list(layer.iterate_logits(contexts, torch.ones(199, 1))), dim=1) - 1
    logits = all_logits.gather(1, token_ids)
    torch.testing.assert_close(layer.select_logits(contexts, token_ids), logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        FloatMatrix(weight).select_logits(contexts, token_ids), logits, atol=0.1, rtol=0
    )


@pytest.mark.model
def test_int8_series_are_close_to_fp32_and_cached_separately(onepass, texts):
    quantized = OnePass(hardware=INT8)
    errors = [
        {name: np.abs(actual[name] - expected[name]) for name in onepass.series}
        for actual, expected in zip(read_series(quantized, texts), read_series(onepass, texts), strict=True)
    ]
    concepts = set(onepass.series) - {*BACKBONE_SERIES, *PUNCHLINE_SERIES}
    max_errors = [max(text_errors[name].max() for name in concepts) for text_errors in errors]
    assert 0 < np.quantile(max_errors, 0.9) < 0.04
    assert max(max_errors) < 0.1
    for name in ("surprisal", "entropy", *PUNCHLINE_SERIES):
        assert np.concatenate([text_errors[name] for text_errors in errors]).mean() < 0.1
    assert compute_tool_digest(quantized) != compute_tool_digest(onepass)


@pytest.mark.model
def test_probability_does_not_depend_on_the_batch(texts):
    detector = Detector.pretrained(precision="int8")
    texts = [*texts, JOKE, JOKE[:-20], f"{JOKE} " * 8, "Cats like milk"]
    batched = detector.predict_proba(texts)[-10:, 1]
    single = [detector.predict_proba([text])[0, 1] for text in texts[-10:]]
    np.testing.assert_allclose(single, batched, atol=1e-9)


def test_quantized_weights_are_cached_and_reproduced_without_a_writable_cache(monkeypatch, tmp_path):
    write_tiny_onepass(tmp_path)

    def compute_anger(**settings):
        [arrays] = read_series(OnePass(str(tmp_path / "heads"), hardware=INT8, **settings), [JOKE])
        return arrays["anger"].tolist()

    expected = compute_anger()
    with monkeypatch.context() as patch:
        patch.setattr(llama, "quantize_matrix", None)
        assert compute_anger() == expected
    (tmp_path / "file").touch()
    monkeypatch.setenv("THINC_HUMOR_CACHE", str(tmp_path / "file/cache"))
    assert compute_anger(predictions=False) == expected
