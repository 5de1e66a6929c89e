"""Property-based tests, on examples that Hypothesis generates from a fixed seed."""

import csv
import io
import json
import re
import unicodedata
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from tsfresh.feature_extraction import feature_calculators

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.table_reader.rows import open_rows
from thinc_humor.datasets.table_reader.source import TableSource
from thinc_humor.harness.composition import compose_config
from thinc_humor.proxies.calculators import Calculator, locate_tokens
from thinc_humor.runtime.cache import NullCache
from thinc_humor.runtime.errors import InputError
from thinc_humor.tools.executor import compute_series

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")

EDGE_CASE_CHARACTERS = [
    *"\"',;\t|\n\r \0.ab1{[=",
    "\r\n",
    "e\u0301",
    "\u0130",
    "\ufeff",
    "\u2028",
    "\u00a0",
    "\u200d",
    "😀",
    "ß",
]
TEXTS = st.lists(st.sampled_from(EDGE_CASE_CHARACTERS) | st.characters(codec="utf-8"), max_size=20).map(
    "".join
)
SERIES = arrays(np.float32, st.integers(0, 40), elements=st.floats(0, 1, width=32))
CALCULATORS = {
    repr(proxy.calculator): proxy.calculator
    for proxies in (compose_config(f"proxies={name}").proxies for name in ("paper", "extended"))
    for theory in proxies.theories
    for proxy in proxies.build_proxies(theory)
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


def normalize_expected_text(text):
    return (
        unicodedata.normalize("NFC", text.replace("\0", "")).replace("\r\n", "\n").replace("\r", "\n").strip()
    )


@settings(max_examples=100)
@given(
    rows=st.lists(
        st.tuples(TEXTS.filter(normalize_expected_text), st.integers(0, 1)), min_size=1, max_size=6
    ),
    file_format=st.sampled_from([",", ";", "\t", "|", "jsonl", "json"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    label_first=st.booleans(),
)
def test_files_from_standard_writers_round_trip(directory, rows, file_format, encoding, quoting, label_first):
    objects, file = [{"text": text, "label": label} for text, label in rows], io.StringIO()
    if file_format == "json":
        json.dump(objects, file, ensure_ascii=False)
    elif file_format == "jsonl":
        file.writelines(json.dumps(item, ensure_ascii=False) + "\n" for item in objects)
    else:
        names = ["label", "text"] if label_first else ["text", "label"]
        writer = csv.DictWriter(file, names, delimiter=file_format, quoting=quoting)
        writer.writeheader()
        writer.writerows(objects)
    path = directory / f"generated.{file_format if file_format.isalpha() else 'csv'}"
    path.write_bytes(file.getvalue().encode(encoding))
    quotes = None if file_format.isalpha() else "cells"
    table = DatasetConfig(path=str(path), encoding=encoding.removesuffix("-sig"), quotes=quotes).read_rows()
    assert list(zip(table["text"], table["label"], strict=True)) == [
        (normalize_expected_text(text), label) for text, label in rows
    ]


CELL_FRAGMENTS = [*'",;\t|\n 01', "\r\n", "text", "label", "Text", "joke", "; text;", ", text, ", "a", "."]
CELLS = st.lists(st.sampled_from(CELL_FRAGMENTS), min_size=1, max_size=8).map("".join).filter(str.strip)


@pytest.mark.simulation
@settings(max_examples=2000)
@example(texts=["Text; text;"], delimiter=",", names=["text"], name="joke", quoting=csv.QUOTE_MINIMAL)
@given(
    texts=st.lists(CELLS, min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    names=st.sampled_from([["text"], ["text", "label"], ["id", "text"], ["id", "text", "label"]]),
    name=st.sampled_from(["text", "joke"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_no_row_is_dropped_or_joined_without_an_error_or_a_note(
    directory, texts, delimiter, names, name, quoting
):
    """If the text column is named `joke`, a data row may be taken as the header only with a note."""
    with (directory / "table.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerow(column.replace("text", name) for column in names)
        writer.writerows([text if column == "text" else 1 for column in names] for text in texts)
    try:
        with open_rows(TableSource(str(directory / "table.csv"))) as table:
            actual_texts = [row.text for row in table.rows]
    except InputError as error:
        assert re.search(
            "--quotes=cells|--delimiter=" if name == "text" else "--text|--no-header|--quotes|--delim",
            str(error),
        )
    else:
        assert actual_texts == texts if name == "text" else "above the header" in table.note


@given(
    start=st.sampled_from(
        [b"", b"text,label\n", b"text\tlabel\n", b'{"text": ', b'[{"text": "a", "label": 1}']
    ),
    rest=st.binary(max_size=40) | TEXTS.map(str.encode),
    suffix=st.sampled_from(["csv", "tsv", "txt", "json", "jsonl", "xlsx", "parquet"]),
)
def test_arbitrary_bytes_are_read_or_raise_input_error(directory, start, rest, suffix):
    path = directory / f"bytes.{suffix}"
    path.write_bytes(start + rest)
    with suppress(InputError), open_rows(TableSource(str(path))) as table:
        assert all(row.location for row in table.rows)
    with suppress(InputError):
        assert set(DatasetConfig(path=str(path)).read_rows()["label"]) <= {0, 1}


@given(series=st.lists(SERIES, min_size=1, max_size=4), name=st.sampled_from(sorted(CALCULATORS)))
def test_proxy_value_is_finite_or_nan_and_independent_of_the_batch(series, name):
    calculator = CALCULATORS[name]
    batch_values = calculator.apply(series)
    np.testing.assert_allclose(batch_values, [calculator.apply([values])[0] for values in series], atol=1e-12)
    assert not np.isinf(batch_values).any()
    assert np.isnan(batch_values[[len(values) < 3 for values in series]]).all()
    assert all(0 <= token < len(series[0]) for token in locate_tokens(calculator, series[0]))


@given(series=SERIES.filter(lambda x: len(x) >= 3))
def test_builtin_calculators_match_tsfresh(series):
    x, start = series.astype(float), 2 * len(series) // 3
    expected = {
        "average": feature_calculators.mean(x),
        "average_step": feature_calculators.mean_abs_change(x),
        "max_change": feature_calculators.absolute_maximum(np.diff(x)),
        "setup_level": feature_calculators.mean(x[:start]),
        "punchline_peak": feature_calculators.maximum(x[start:]),
    }
    assert {name: Calculator(name).apply([series])[0] for name in expected} == pytest.approx(expected)


@settings(max_examples=100)
@given(
    rows=arrays(
        np.float32, st.tuples(st.integers(1, 3), st.integers(3, 30)), elements=st.floats(0, 1, width=32)
    ),
    attr=st.sampled_from(["slope", "intercept", "rvalue", "pvalue", "stderr"]),
    chunks=st.fixed_dictionaries(
        {"chunk_len": st.integers(1, 12), "f_agg": st.sampled_from(["max", "mean", "var"])}
    ),
)
@pytest.mark.filterwarnings("ignore")
def test_vectorized_trends_match_tsfresh(rows, attr, chunks):
    for name, parameters in {
        "linear_trend": {"attr": attr},
        "agg_linear_trend": {"attr": attr, **chunks},
    }.items():
        function = getattr(feature_calculators, name)
        expected = [value for row in rows.astype(float) for _, value in function(row, [parameters])]
        np.testing.assert_allclose(Calculator(name, parameters).apply(list(rows)), expected, atol=1e-7)


@pytest.mark.model
@settings(max_examples=60)
@given(texts=st.lists(TEXTS, min_size=1, max_size=3), uniform=st.booleans())
def test_token_spans_are_ordered_and_tokens_join_to_the_text(onepass, bundled_detector, texts, uniform):
    tool = bundled_detector.tools["onepass"] if uniform else onepass
    assume(all(text.strip() for text in texts))
    batch = compute_series([tool], texts, NullCache())
    for index, text in enumerate(texts):
        spans, text_series = batch.spans["anger"][index], batch[index]
        assert ((spans[:, 0] >= 0) & (spans[:, 0] <= spans[:, 1]) & (spans[:, 1] <= len(text))).all()
        assert (np.diff(spans, axis=0) >= 0).all()
        assert "".join(text_series.tokens) == text
        assert all(
            len(values) == len(spans) and np.isfinite(values).all() for values in text_series.series.values()
        )


@pytest.mark.model
@settings(max_examples=30)
@given(start=TEXTS, end=TEXTS)
def test_explanation_tokens_join_to_the_text_with_any_prefix_and_suffix(bundled_detector, start, end):
    text = f"{start} the cat sat on the long red mat {end}"
    assume(bundled_detector.problems([text]) == [None])
    explanation = bundled_detector.explain(text)
    assert "".join(explanation.tokens) == text
    assert 0 <= json.loads(json.dumps(explanation.to_dict(), allow_nan=False))["probability"] <= 1
