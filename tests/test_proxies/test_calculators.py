"""Calculator values, and the caching and serialization of proxies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tsfresh import extract_features
from tsfresh.feature_extraction import ComprehensiveFCParameters

from thinc_humor.proxies.calculators import Calculator
from thinc_humor.proxies.proxy import Proxy, compute_proxy_features
from thinc_humor.runtime.arrays import Ragged


@pytest.fixture(scope="module")
def paper_theories():
    from thinc_humor.harness.composition import compose_config

    proxy_set = compose_config("proxies=paper").proxies
    return {name: proxy_set.build_proxies(name) for name in proxy_set.theories}


@pytest.fixture(scope="module")
def paper_calculators(paper_theories):
    calculators = [proxy.calculator for proxies in paper_theories.values() for proxy in proxies]
    return list({repr(calculator): calculator for calculator in calculators}.values())


def test_proxy_counts_match_the_paper(paper_theories):
    counts = {name: len(proxies) for name, proxies in paper_theories.items()}
    assert counts == {"superiority": 25, "incongruity": 48, "relief": 46, "surprise_disambiguation": 36}


def test_values_match_tsfresh_extract_features(paper_calculators):
    lengths = [7, 20, 41]
    series = [np.random.default_rng(length).random(length) for length in lengths]
    frame = pd.concat(pd.DataFrame({"id": index, "x": values}) for index, values in enumerate(series))
    for calculator in paper_calculators:
        if not calculator.function.startswith("max_change"):
            settings = {calculator.function: [calculator.parameters] if calculator.parameters else None}
            expected = extract_features(frame, settings, column_id="id", n_jobs=0, disable_progressbar=True)
            divisors = lengths if calculator.per_token else 1
            np.testing.assert_allclose(calculator.apply(series), expected.iloc[:, 0] / divisors)


def test_every_tsfresh_calculator_is_available():
    settings = ComprehensiveFCParameters()
    del settings["linear_trend_timewise"]  # It needs a date index.
    for function, parameters in settings.items():
        calculator = Calculator(function, parameters[0] if parameters else {})
        calculator.validate()
        assert calculator.apply([np.linspace(0, 1, length) for length in (3, 4, 30)]).shape == (3,)


def test_max_change_is_the_largest_absolute_step():
    series = [np.array([0.5, 0.75, 0.875, 0.125, 0.25])]
    assert Calculator("max_change").apply(series) == [0.75]
    assert Calculator("max_change_timing").apply(series) == [3 / 5]


def test_builtin_calculators_treat_the_last_third_as_the_punchline():
    series = [np.array([1.0, 2, 3, 6, 9, 7])]
    expected = {
        "average": 28 / 6,
        "peak": 9,
        "total": 28,
        "average_step": 2,
        "setup_level": 3,
        "punchline_level": 8,
        "punchline_peak": 9,
        "punchline_shift": 1,
        "final": 7,
        "final_step": -2,
    }
    assert {key: Calculator(key).apply(series)[0] for key in expected} == expected


def test_log_odds_are_finite_at_zero_and_one():
    values = Calculator("final", log_odds=True).apply([np.full(3, 0.8), np.zeros(3), np.ones(3)])
    assert values[0] == pytest.approx(np.log(4), abs=1e-4)
    assert values[1] < -10 < 10 < values[2]


def test_short_series_give_nan_and_constant_series_do_not_fail(paper_calculators):
    for calculator in paper_calculators:
        values = calculator.apply([np.ones(0), np.ones(1), np.arange(2), np.zeros(3), np.full(9, 0.3)])
        assert np.isnan(values[:3]).all()
        assert not np.isinf(values).any()
    assert Calculator("skewness").apply([np.full(9, 0.3)]) == [0]


@pytest.mark.parametrize("min_parallel_values", [pytest.param(0, marks=pytest.mark.process), 1000])
def test_cache_key_covers_values_row_offsets_and_parameters(cache, monkeypatch, min_parallel_values):
    monkeypatch.setattr("thinc_humor.proxies.proxy.MIN_PARALLEL_VALUES", min_parallel_values)
    maximum = Proxy("x_top", "x", Calculator("quantile", {"q": 1.0}), "", "", "", "higher")
    minimum = replace(maximum, calculator=Calculator("quantile", {"q": 0.0}))

    def compute_column(proxy, *rows):
        series = {"x": Ragged.from_rows(list(map(np.array, rows)))}
        return compute_proxy_features({"theory": [proxy]}, series, cache)["theory"][:, 0].tolist()

    assert compute_column(maximum, [1, 2, 3], [4, 5, 6, 7]) == [3, 7]
    assert compute_column(maximum, [1, 2, 3], [4, 5, 6, 8]) == [3, 8]
    assert compute_column(maximum, [1, 2, 3, 4], [5, 6, 7]) == [4, 7]
    assert compute_column(minimum, [1, 2, 3], [4, 5, 6, 7]) == [1, 4]


def test_proxy_round_trips_through_its_stored_keys():
    calculator = {"function": "quantile", "parameters": {"q": 0.5}}
    calculator |= {"per_token": True, "log_odds": False, "to_last_word": True, "by_word": False}
    record = {
        key: key.upper() for key in ("name", "series", "meaning", "hypothesis", "claim", "source", "like")
    }
    record |= {"direction": "lower", "calculator": calculator}
    assert Proxy.from_dict(record).to_dict() == record
