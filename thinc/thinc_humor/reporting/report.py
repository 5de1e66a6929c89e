"""A run's HTML report: the verdicts, the detector's scores, each hypothesis, worked examples and errors."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.texts import extract_words, get_texts_with_context
from thinc_humor.detector.config import DISCOVERED_GROUP
from thinc_humor.discovery.diagnostics import REPLICATION_SEED_COUNT, FeatureProfile
from thinc_humor.discovery.naming import MIN_FIRING_CLUSTERS
from thinc_humor.evidence.attribution import compute_importances
from thinc_humor.evidence.evidence import Evidence
from thinc_humor.evidence.verdicts import TheoryResult, TheoryResults
from thinc_humor.proxies.proxy import Proxy
from thinc_humor.reporting import charts, svg_plots, tables
from thinc_humor.reporting.explanations import Explanation, illustrate_explanation
from thinc_humor.reporting.formatting import TextTable, format_counts
from thinc_humor.reporting.paper import describe_compared_texts, describe_null
from thinc_humor.reporting.rendering import TEMPLATE_DIRECTORY, FigureWriter, Image, render_page
from thinc_humor.reporting.summary import RunSummary
from thinc_humor.reporting.wording import get_unit_name
from thinc_humor.runtime.arrays import Array
from thinc_humor.targets.base import Target, find_partners
from thinc_humor.tools.series import TextSeries

INTERACTIONS_PER_THEORY = 2
TEXTS_PER_EXTREME = 2
ERRORS_PER_KIND = 5
MAX_HIGHLIGHTED_TOKENS = 4
ERROR_TITLES = {
    "false_negative": "Jokes that were missed",
    "false_positive": "Other texts that were called jokes",
    "too_low": "Texts that it rates too low",
    "too_high": "Texts that it rates too high",
    "wrong_class": "Texts that were put in another class",
    "wrong_winner": "Winners that it took for losers",
}
NEUTRAL_WORDS_PATH = Path(__file__).with_name("neutral_words.json")
"""Maps each neutral word to its count in the package's texts. benchmarks/example_selection.py builds it."""
MIN_EXAMPLE_WORDS = 8
"""A shorter text has little to explain, and would otherwise always have the lowest offense risk."""
ERROR_PENALTY = 0.5
"""Added to the offense risk of a wrongly predicted text. One unlisted word adds more, namely 1."""
NUMBER_OR_EMOJI_PATTERN = re.compile(r"\d+|[\u2600-\u27bf\U0001f000-\U0001faff]")


@dataclass
class VerdictSection:
    """The chart and the table of the verdicts for the whole dataset or for one subgroup."""

    results: TheoryResults
    image: Image
    table: TextTable


@dataclass
class ProxySection:
    """A proxy's feature function, and the training rows with its "highest" and "lowest" values."""

    proxy: Proxy
    image: Image
    extreme_rows: dict[str, list[dict[str, object]]]


@dataclass
class TheorySection:
    """A theory's hypotheses and model. For several classes, it is about the best-fitting `class_name`."""

    result: TheoryResult
    class_name: str | None
    weight: float
    unit_name: str
    proxy_sections: list[ProxySection]
    importance_images: list[Image]
    interaction_images: list[Image]


@dataclass
class FeatureSection:
    """A discovered feature's function, and its typical rows with their (token, is_highlighted) pairs."""

    profile: FeatureProfile
    image: Image
    typical_rows: list[tuple[Any, list[tuple[str, bool]]]]


def render_report(evidence: Evidence, name: str, example_ids: Sequence[str], writer: FigureWriter) -> str:
    """Return a run's report as a self-contained HTML page.

    Parameters
    ----------
    evidence : Evidence
        The run's results.
    name : str
        The run's name.
    example_ids : sequence of str
        The ids of the texts to explain as worked examples. If empty, `choose_examples` selects two.
    writer : FigureWriter
        Embeds the figures, and writes them as files.
    """
    model, rows = evidence.model, evidence.dataset.table
    partners = find_partners(model.target, rows)

    def explain_row(index: int) -> Explanation:
        against = None if partners is None else int(partners[index])
        return Explanation.from_data(evidence.dataset.explain_row(model, index, evidence.cache, against))

    example_indices = [rows["id"].tolist().index(text_id) for text_id in example_ids]
    example_indices = example_indices or choose_examples(model.target, evidence.test_predictions)
    examples = [
        (rows.iloc[index], illustrate_explanation(model, explain_row(index), writer, f"example-{number}"))
        for number, index in enumerate(example_indices, start=1)
    ]
    errors = []
    for kind, error_rows in model.target.find_errors(evidence.test_predictions).items():
        worst = [(rows.iloc[index], explain_row(index)) for index in error_rows.index[:ERRORS_PER_KIND]]
        errors.append((ERROR_TITLES[kind], len(error_rows), worst))
    confusion_charts = {}
    if (confusion := evidence.confusion) is not None:
        confusion_charts["confusion matrix"] = (list(confusion), confusion.to_numpy())
    return render_page(
        TEMPLATE_DIRECTORY / "report.html",
        name=name,
        evidence=evidence,
        tables=tables,
        summary=RunSummary.from_evidence(evidence),
        split_sizes={split: format_counts(evidence.count_split(split), split) for split in SPLITS},
        null_text=describe_null(evidence),
        compared_texts=describe_compared_texts(evidence),
        overview=_build_verdict_section("verdicts", evidence.results, writer),
        subgroup_sections={
            subgroup: _build_verdict_section(f"group {number}", results, writer)
            for number, (subgroup, results) in enumerate(evidence.subgroup_results.items(), start=1)
        },
        feature_sections=_build_feature_sections(evidence, writer),
        replication_seed_count=REPLICATION_SEED_COUNT,
        min_firing_clusters=MIN_FIRING_CLUSTERS,
        confusion_images=writer.embed_charts("evidence", charts.draw_confusion_matrix, confusion_charts),
        theory_sections={
            theory: _build_theory_section(evidence, theory, writer) for theory in model.theories
        },
        examples=examples,
        errors=errors,
    )


def compute_offense_risk(text: str, word_counts: Mapping[str, int]) -> float:
    """Score how likely `text` is to be offensive, from the `word_counts` of neutral words.

    Each word adds 1 / (1 + count), so any slur or unknown spelling adds 1. So does each number, each emoji
    and each word short of `MIN_EXAMPLE_WORDS`. The score needs no model and is independent of a run's tools.
    """
    words = extract_words(text)
    penalty = len(NUMBER_OR_EMOJI_PATTERN.findall(text)) + max(0, MIN_EXAMPLE_WORDS - len(words))
    return penalty + sum(1 / (1 + word_counts.get(word, 0)) for word in words)


def choose_examples(target: Target, predictions: pd.DataFrame) -> list[int]:
    """Return the index labels of two rows of `predictions`: one with a high label, then one with a low one.

    Each has the lowest offense risk on its side of the mean label. The risk includes the context and any
    partner, which the report shows too.
    """
    word_counts = json.loads(NEUTRAL_WORDS_PATH.read_text(encoding="utf-8"))
    risks = np.array(
        [compute_offense_risk(text, word_counts) for text in get_texts_with_context(predictions)]
    )
    partners = find_partners(target, predictions)
    if partners is not None:
        risks = risks + risks[partners]
    for errors in target.find_errors(predictions).values():
        risks += ERROR_PENALTY * predictions.index.isin(errors.index)
    labels = predictions["label"].to_numpy()
    is_low = labels < labels.mean()
    # The last key of lexsort has priority. With constant labels, both rows come from the same side.
    first = np.lexsort([risks, is_low])[0]
    is_shown = np.isin(np.arange(len(labels)), [first, first if partners is None else partners[first]])
    second = np.lexsort([risks, ~is_low, is_shown])[0]
    return [int(predictions.index[first]), int(predictions.index[second])]


def _build_verdict_section(name: str, results: TheoryResults, writer: FigureWriter) -> VerdictSection:
    theories = results.ranked
    [image] = writer.embed_charts("evidence", charts.draw_verdict_overview, {name: (list(theories.items()),)})
    return VerdictSection(results, image, tables.build_theory_table("", theories).drop_columns("Cost"))


def _build_theory_section(evidence: Evidence, theory: str, writer: FigureWriter) -> TheorySection:
    model = evidence.model
    proxies, features = model.theories[theory], evidence.train_dev_features[theory]
    class_name = evidence.results.get_best_class(theory)
    submodel_name = class_name or model.target.subtask_names[0]
    submodel, unit_name = model.submodels[submodel_name], get_unit_name(model, submodel_name)
    ebm = submodel.weighted_ebms[theory]
    contributions = list(ebm.compute_contributions(features))  # The proxies' terms, then the interactions.
    importances = compute_importances(proxies, ebm, contributions)

    proxy_sections = []
    for index, proxy in enumerate(proxies):
        plot = svg_plots.plot_feature_function(proxy, ebm.get_feature_function(index), None, unit_name)
        [image] = writer.embed_plots(theory, {proxy.name: plot})
        extreme_rows = _select_extreme_rows(evidence.train_dev_rows, features[:, index], contributions[index])
        proxy_sections.append(ProxySection(proxy, image, extreme_rows))
    importance_plots = {
        f"importance by {grouping}": svg_plots.plot_importances(theory, grouping, values, unit_name)
        for grouping, values in importances.items()
    }
    term_names = list(importances["term"])
    interactions = sorted(
        range(len(proxies), len(term_names)), key=lambda term: -importances["term"][term_names[term]]
    )
    interaction_plots = {
        term_names[term]: svg_plots.plot_interaction(
            [proxies[index] for index in ebm.terms[term]], ebm.get_interaction_function(term), unit_name
        )
        for term in interactions[:INTERACTIONS_PER_THEORY]
    }
    return TheorySection(
        result=evidence.results.theories[theory],
        class_name=class_name,
        weight=submodel.ensemble.weights[theory],
        unit_name=unit_name,
        proxy_sections=proxy_sections,
        importance_images=writer.embed_plots(theory, importance_plots),
        interaction_images=writer.embed_plots(theory, interaction_plots),
    )


def _select_extreme_rows(
    rows: pd.DataFrame, values: Array, logits: Array
) -> dict[str, list[dict[str, object]]]:
    """Return the text, label, value and logit of the `rows` with the highest and the lowest `values`."""
    present = np.flatnonzero(~np.isnan(values))
    order = present[np.argsort(values[present], kind="stable")]
    texts, labels = rows["text"].array, rows["label"].array
    return {
        extreme: [
            {"text": texts[index], "label": labels[index], "value": values[index], "logit": logits[index]}
            for index in indices[:TEXTS_PER_EXTREME]
        ]
        for extreme, indices in {"highest": order[::-1], "lowest": order}.items()
    }


def _build_feature_sections(evidence: Evidence, writer: FigureWriter) -> list[FeatureSection]:
    model, dataset = evidence.model, evidence.dataset
    profiles = evidence.discovery.reported_profiles if evidence.discovery else []
    row_indices = [row for profile in profiles for row in profile.typical_rows]
    text_series = dataset.get_text_series(model, row_indices, evidence.cache) if row_indices else []
    series_by_row = dict(zip(row_indices, text_series, strict=True))
    sections = []
    for index, profile in enumerate(profiles):
        proxy, submodel_name = profile.feature.proxy, profile.feature.selection.submodel_name
        function = model.submodels[submodel_name].weighted_ebms[DISCOVERED_GROUP].get_feature_function(index)
        plot = svg_plots.plot_feature_function(proxy, function, None, get_unit_name(model, submodel_name))
        [image] = writer.embed_plots(DISCOVERED_GROUP, {proxy.name: plot})
        typical_rows = [
            (dataset.table.iloc[row], _highlight_tokens(series_by_row[row], proxy.series))
            for row in profile.typical_rows
        ]
        sections.append(FeatureSection(profile, image, typical_rows))
    return sections


def _highlight_tokens(text_series: TextSeries, series_name: str) -> list[tuple[str, bool]]:
    """Pair each token with whether it is among those that raise the cumulative series `series_name` most."""
    increments = np.diff(text_series.series[series_name], prepend=0)
    minimum = max(np.sort(increments)[-MAX_HIGHLIGHTED_TOKENS:][0], increments.max() / 2, 0)
    return list(zip(text_series.tokens, (increments >= minimum).tolist(), strict=True))
