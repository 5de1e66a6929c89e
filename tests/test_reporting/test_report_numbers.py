"""The numbers in figures and worked examples agree with the detector's predictions. All use word lists."""

import html
import re
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from planted import TARGET_OVERRIDES, WORDS, make_planted_table, write_planted_project
from runs import TOY_EVIDENCE, run_in_process
from scipy.special import expit, logit

from thinc_humor import Detector
from thinc_humor.detector.ensemble import METHODS, EnsembleConfig
from thinc_humor.proxies.proxy import Hypothesis, ProxySet
from thinc_humor.reporting import svg_plots
from thinc_humor.reporting.explanations import print_explanation, render_explanation_page
from thinc_humor.tools.lexicon import Lexicon

FRUIT_TEXT, PLAIN_TEXT = "We had a ripe quince after lunch.", "We had a ripe thing after lunch."
TARGETS = ["binary", "rating", "classes", "winner"]


def make_table():
    """Return a planted table with every seventh label flipped, so that no probability is near 0 or 1."""
    table = make_planted_table(300)
    return table.assign(label=1 * ((table["stars"] > 3) != (table.index % 7 == 0)))


@cache
def fit_detector(target, method, checks=False):
    """Fit one proxy per theory, the peak of its word list, so that the two texts differ in one term."""
    hypotheses = {name: Hypothesis(name, name, "More.", {"peak": "higher"}) for name in WORDS}
    detector = Detector(
        theories={name: ProxySet({}, hypotheses).build_proxies(name) for name in WORDS},
        ebm={"outer_bags": 1, "smoothing_rounds": 10},
        ensemble=EnsembleConfig(method, 0),
        tools={"lists": Lexicon(words=WORDS)},
        target=target if target in ("rating", "winner") else None,
        checks=checks,
    )
    table = make_table()
    if target == "winner":
        labels = [*1 * (table["won"] == "A"), *1 * (table["won"] == "B")]
        return detector.fit([*table["text"], *table["other"]], labels, pairs=[*table.index] * 2)
    label_column = {"binary": "label", "rating": "stars", "classes": "kind"}[target]
    return detector.fit(table["text"], table[label_column])


def parse_page_tables(page):
    """Return each calculation table of `page` as a mapping from a row's name to its numbers."""
    tables = re.findall(r'<table class="votes">(.*?)</table>', page, re.DOTALL)
    rows = [[re.findall(r"<td[^>]*>(.*?)</td>", row) for row in table.split("<tr>")[2:]] for table in tables]
    return [
        {html.unescape(name): [float(cell) for cell in cells if cell] for name, *cells in table}
        for table in rows
    ]


def verify_arithmetic(table, method, has_link):
    """Recompute a sub-model's `table` from its printed numbers, and return its last number."""
    total = table.get("constant", [0])[0]
    for theory in WORDS:
        *outputs, weight, contribution = table[theory]
        assert contribution == pytest.approx(outputs[-1] * weight, abs=0.015)
        if method == "soft_vote" and has_link:
            assert outputs[1] == pytest.approx(expit(outputs[0]), abs=0.002)
        total += contribution
    assert table["total"] == pytest.approx([total], abs=0.025)
    if method == "soft_vote" or not has_link:
        return table["total"][0]
    assert table["probability"] == pytest.approx(expit(table["total"]), abs=0.002)
    return table["probability"][0]


def measure_fruit_effect(detector, target, method):
    """Return the change in the predicted logit, rating or score when a word becomes a fruit."""
    predictions = detector.model_.predict_all([FRUIT_TEXT, PLAIN_TEXT])
    values = predictions["fruit" if method == "soft_vote" else "ensemble"]
    return np.subtract(*(logit(values) if target == "binary" else values))


@pytest.fixture
def plotted_functions(monkeypatch):
    """Record the feature function and the axis label of each plot, by its proxy's name."""
    calls = {}
    plot = svg_plots.plot_feature_function

    def record_call(proxy, function, value, unit_name):
        calls.setdefault(proxy.name, []).append((function, unit_name))
        return plot(proxy, function, value, unit_name)

    monkeypatch.setattr(svg_plots, "plot_feature_function", record_call)
    return calls


@pytest.mark.parametrize(("target", "method"), list(product(TARGETS, METHODS)))
def test_page_numbers_add_up_to_the_prediction(target, method):
    detector = fit_detector(target, method)
    page = render_explanation_page(detector.model_, detector.explain(FRUIT_TEXT))
    table, *normalization = parse_page_tables(page)
    result = verify_arithmetic(table, method, has_link=target in ("binary", "classes"))
    for rows in normalization:
        [class_probability], [class_sum], [probability] = rows.values()
        assert (class_probability, probability) == pytest.approx((result, result / class_sum), abs=0.002)
        result = probability
    assert result == pytest.approx(detector.model_.predict([FRUIT_TEXT])[0].max(), abs=0.006)


def test_three_checks_multiply_to_the_prediction_on_the_page_and_in_the_terminal(capfd):
    detector = fit_detector("binary", "stacked", checks=True)
    explanation = detector.explain(FRUIT_TEXT)
    *tables, combined = parse_page_tables(render_explanation_page(detector.model_, explanation))
    probabilities = [verify_arithmetic(table, "stacked", has_link=True) for table in tables]
    assert [combined[name][0] for name in ("voice", "twist", "fit")] == probabilities
    expected = detector.predict_proba([FRUIT_TEXT])[0, 1]
    assert [np.prod(probabilities), *combined["probability"]] == pytest.approx([expected] * 2, abs=0.002)

    capfd.readouterr()
    print_explanation(explanation, show_details=True)
    lines = re.findall(r"^(\w+)((?: +[+-]?\d+\.\d+)+) *$", capfd.readouterr().out, re.MULTILINE)
    printed_rows = [(name, list(map(float, numbers.split()))) for name, numbers in lines]
    assert printed_rows == [row for table in (*tables, combined) for row in table.items()]


def test_scores_of_both_texts_give_the_probability_of_winning():
    detector = fit_detector("winner", "stacked")
    page = render_explanation_page(detector.model_, detector.explain(FRUIT_TEXT, against=PLAIN_TEXT))
    first, second = (verify_arithmetic(table, "stacked", has_link=False) for table in parse_page_tables(page))
    [probability] = re.findall(r"wins, with a probability of (\d\.\d+)", page)
    assert float(probability) == pytest.approx(expit(first - second), abs=0.01)


@pytest.mark.parametrize(("target", "method"), list(product(["binary", "rating", "winner"], METHODS)))
def test_feature_function_equals_the_change_in_the_prediction(target, method, plotted_functions):
    detector = fit_detector(target, method)
    expected = measure_fruit_effect(detector, target, method)
    explanation = detector.explain(FRUIT_TEXT, against=PLAIN_TEXT)
    render_explanation_page(detector.model_, explanation)
    [(function, axis_label)] = plotted_functions["fruit_peak"]
    steps = detector.feature_function("fruit_peak").table["logit"]
    assert expected > 0.1
    assert function.logits[-1] - function.logits[1] == pytest.approx(expected)
    assert steps.iloc[-1] - steps.iloc[1] == pytest.approx(expected)
    assert explanation.against.reasons[0].logit == pytest.approx(expected)
    assert axis_label.startswith("theory's") == (method == "soft_vote")


@pytest.mark.parametrize(
    ("target", "method", "expected"),
    [
        ("binary", "stacked", "logit"),
        ("binary", "soft_vote", "theory's own logit"),
        ("rating", "stacked", "rating"),
        ("winner", "stacked", "score"),
        ("classes", "stacked", "logit of Fruit & veg"),
        ("classes", "soft_vote", "theory's own logit of Fruit & veg"),
    ],
)
def test_axis_and_sentence_use_the_same_unit_name(target, method, expected, plotted_functions):
    detector = fit_detector(target, method)
    page = html.unescape(render_explanation_page(detector.model_, detector.explain(FRUIT_TEXT)))
    [(_, axis_label)] = plotted_functions["fruit_peak"]
    assert axis_label == expected
    assert f"to the {expected}, where + is for" in page


def test_feature_function_of_a_check_names_that_check():
    detector = fit_detector("binary", "stacked", checks=True)
    for name in ("voice", "twist", "fit"):
        view = detector.feature_function("fruit_peak", part=name)
        logits = [logit(detector.explain(text).checks[name].prediction) for text in (FRUIT_TEXT, PLAIN_TEXT)]
        assert view.function.logits[-1] - view.function.logits[1] == pytest.approx(np.subtract(*logits))
        assert view.unit_name == f"logit of {name}"


@pytest.mark.parametrize(("target", "method"), [("binary", "stacked"), ("rating", "soft_vote")])
def test_report_and_csv_give_the_change_in_the_prediction(target, method, tmp_path, plotted_functions):
    arguments = [*write_planted_project(tmp_path, make_table()), *TARGET_OVERRIDES.get(target, [])]
    arguments += [f"evidence.{name}={count}" for name, count in TOY_EVIDENCE.items()]
    run = run_in_process(tmp_path / "out", *arguments, f"ensemble={method}")
    detector = Detector.load(run.directory)
    expected = measure_fruit_effect(detector, target, method)
    assert abs(run.scores["weight/fruit"] - 1) > 0.05  # A weight of 1 would hide an unweighted figure.

    steps = pd.read_csv(run.directory / "feature_functions.csv").query("proxy == 'fruit_peak'")
    assert steps["logit"].iloc[-1] - steps["logit"].iloc[1] == pytest.approx(expected)
    unweighted_effect = measure_fruit_effect(detector, target, "soft_vote")
    assert steps["theory_logit"].iloc[-1] - steps["theory_logit"].iloc[1] == pytest.approx(unweighted_effect)
    for function, _ in plotted_functions["fruit_peak"]:
        assert function.logits[-1] - function.logits[1] == pytest.approx(expected)

    page = (run.directory / "report.html").read_text()
    highest, *_, lowest = re.findall(r"adds (\S+) to the", page.partition("<code>fruit_peak")[2])[:4]
    assert float(highest) - float(lowest) == pytest.approx(expected, abs=0.001)
    assert ("adds to its theory's own" in page) == (method == "soft_vote")
    assert f"each of {TOY_EVIDENCE['max_control_count']} random word lists" in page
    importance = np.average(steps["logit"].abs(), weights=steps["texts"])
    assert f">{importance:.3f}<" in (run.directory / "figures/fruit/importance-by-term.svg").read_text()
