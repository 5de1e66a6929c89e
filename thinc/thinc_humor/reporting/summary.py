"""A run's results in a few sentences and tables, for the report, the terminal, MLflow and notebooks."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from thinc_humor.evidence.evidence import Evidence
from thinc_humor.evidence.verdicts import (
    MIN_TEXTS_PER_CLASS,
    ConclusionKind,
    TheoryResult,
    TheoryResults,
    VerdictLabel,
    build_result_table,
)
from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL
from thinc_humor.reporting import tables
from thinc_humor.reporting.charts import draw_verdict_overview
from thinc_humor.reporting.formatting import (
    TextTable,
    create_console,
    escape_markdown,
    format_counts,
    format_estimate,
    format_interval,
    format_name,
    join_names,
    join_phrases,
    to_single_line,
)
from thinc_humor.reporting.rendering import FigureWriter, render_notebook_fragment
from thinc_humor.reporting.wording import EXCLUSION_TEXTS, TaskText, get_task_text
from thinc_humor.targets.base import Target

MAX_LISTED_SERIES = 4
REFERENCE_MODEL_TEXTS = {
    "always_joke": "calling every text a joke",
    "majority": "always naming the commonest class",
    "mean": "always giving the mean rating",
    "length": "going by length",
    "naive_bayes": "counting words (Naive Bayes)",
    "tfidf": "counting words (TF-IDF)",
    "surface": "going by length and punctuation",
    "benchmark": "the benchmark, a black box that gives no reasons,",
    "probe": "a black box that gives no reasons",
}


@dataclass
class RunSummary:
    """The sentences that open a run's report.

    Attributes
    ----------
    headline, confidence_text : str
        The run's conclusion, and how certain it is.
    verdict_lines : list of (VerdictLabel, str)
        A verdict, and a sentence on one or more theories that have it.
    discovery_lines : list of str
        Sentences on any discovered features.
    score_text : str
        The detector's test score, next to those of the reference models.
    caveats : list of str
        Limitations of the data or of the configuration.
    """

    headline: str
    confidence_text: str
    verdict_lines: list[tuple[VerdictLabel, str]]
    discovery_lines: list[str]
    score_text: str
    caveats: list[str]

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> Self:
        """Summarize `evidence`."""
        return cls(
            *describe_conclusion(evidence.results, get_task_text(evidence.model.target)),
            verdict_lines=list(_describe_verdicts(evidence)),
            discovery_lines=list(_describe_discovery(evidence)),
            score_text=_describe_scores(evidence),
            caveats=list(_describe_caveats(evidence)),
        )

    @property
    def paragraphs(self) -> list[str]:
        """The summary as plain text, with each paragraph on one line."""
        paragraphs = [f"{self.headline} {self.confidence_text}"]
        paragraphs += [f"{label.capitalize()}: {sentence}" for label, sentence in self.verdict_lines]
        paragraphs += [*self.discovery_lines, self.score_text, *self.caveats]
        return list(map(to_single_line, paragraphs))

    def to_markdown(self) -> str:
        """Return the summary as Markdown paragraphs."""
        return "\n\n".join(map(escape_markdown, self.paragraphs))


@dataclass
class EvidenceView:
    """The verdicts of a finished run. It displays itself in a notebook.

    Attributes
    ----------
    name : str
        The run's name.
    target : Target
        What the run predicted.
    theories : dict of str to TheoryResult
        Each theory's verdict and shares, as the run's metrics store them.
    """

    name: str
    target: Target
    theories: dict[str, TheoryResult]

    @property
    def table(self) -> pd.DataFrame:
        """One row for each theory."""
        return build_result_table(self.theories)

    def _repr_html_(self) -> str:
        table = tables.build_theory_table("", self.theories).drop_columns("Cost")
        charts = {"verdicts": (list(self.theories.items()),)}
        [image] = FigureWriter().embed_charts("", draw_verdict_overview, charts)
        definitions = tables.define_theory_columns(self.target, table.header)
        return render_notebook_fragment("render_evidence", self, image, table, definitions)


def print_run_summary(name: str, evidence: Evidence) -> None:
    """Print the summary, the verdicts and the scores of the run `name`."""
    results, target = evidence.results, evidence.model.target
    create_console().print("", *RunSummary.from_evidence(evidence).paragraphs, sep="\n", soft_wrap=True)
    title = f"{name}: the theories on {tables.format_sample_size(results)} of train and dev."
    tables.print_theory_table(title, results.ranked, target)
    if results.classes:
        tables.build_class_table(results).print()
    if evidence.subgroup_results:
        title = "Each group's verdicts, corrected for all groups and theories, and AUROCs with 95% intervals."
        tables.print_cross_table(title, "Group", evidence.subgroup_results)
    if evidence.discovery and evidence.discovery.confirmed:
        tables.build_discovery_table(evidence.discovery.confirmed, target).print()
    _print_scores(name, evidence)
    if evidence.confusion is not None:
        tables.build_confusion_table(evidence.confusion).print()


def describe_conclusion(results: TheoryResults, task: TaskText) -> tuple[str, str]:
    """Return a headline for the conclusion of `results`, and sentences on how certain it is."""
    conclusion = results.conclusion
    sample_size = tables.format_sample_size(results)
    correction = ""
    if conclusion.tested_count > 1:
        correction = f", allowing for the {conclusion.tested_count} theories that were tested"
    match conclusion.kind:
        case ConclusionKind.TOO_FEW_TEXTS:
            minimum = task.minimum_sample.format(per_class=MIN_TEXTS_PER_CLASS, total=2 * MIN_TEXTS_PER_CLASS)
            scope = " within contexts" if results.sample.is_stratified else ""
            return "There are too few texts to judge a theory.", (
                f"A verdict takes {minimum} to compare{scope}, which the {sample_size} of train and dev "
                "do not have."
            )
        case ConclusionKind.NONE_TESTED:
            return "No theory could be tested.", "The detector's scores do not depend on that test."
        case ConclusionKind.NONE_SUPPORTED:
            return "No theory is supported.", (
                f"On these {sample_size}, none predicts {task.subject} significantly better than "
                f"chance{correction}."
            )
        case ConclusionKind.CLASSES_SUPPORTED:
            class_counts = f"{conclusion.supported_class_count} of the {len(results.classes)} classes"
            return f"The theories single out {class_counts}.", (
                "A theory singles out a class whose texts fit its predictions better than the other texts "
                "do. The tests allow for the number of classes and theories."
            )
    return _describe_leaders(results, task, _format_frequency(conclusion.max_p_holm) + correction)


def _describe_leaders(results: TheoryResults, task: TaskText, frequency: str) -> tuple[str, str]:
    """Describe the best supported theories. `frequency` says how often chance would give their results."""
    conclusion = results.conclusion
    leaders = join_names(conclusion.leaders).capitalize()
    if len(results.theories) == 1:
        return f"{leaders} is supported.", f"Chance would give such a result {frequency}."
    if len(conclusion.leaders) > 1:
        headline = f"{leaders} explain {task.subject} best."
        sentences = [f"Their predictions hold: chance would give each such a result {frequency}."]
        if results.has_shares:
            sentences.append("They are too close to put one first.")
        else:
            sentences.append("The texts cannot say which is first.")
    else:
        headline = f"{leaders} explains {task.subject} best."
        sentences = [f"Its predictions hold: chance would give such a result {frequency}."]
        if len(conclusion.supported) > 1:
            sentences.append("It is clearly ahead of the other supported theories.")
        else:
            sentences.append("No other theory is supported.")
    if theory := conclusion.unsupported_top_share:
        sentences.append(
            f"{format_name(theory).capitalize()} has a larger share, from those of its claims that fit, "
            f"but as a whole it is {results.verdict_labels[theory]}."
        )
    return headline, " ".join(sentences)


def _format_frequency(p_value: float) -> str:
    if p_value < 0.01:
        return f"less than once in {'1,000' if p_value < 0.001 else 100}"
    return f"at most {math.ceil(100 * p_value)} times in 100"


def _describe_verdicts(evidence: Evidence) -> Iterator[tuple[VerdictLabel, str]]:
    """Yield a line for each theory with a conclusive verdict, then one for each group of the others."""
    results = evidence.results
    inconclusive = []
    for name, result in results.ranked.items():
        label = result.verdict.label
        if label == VerdictLabel.SUPPORTED and results.classes:
            classes = join_phrases(f"“{class_name}”" for class_name in results.get_supported_classes(name))
            yield label, f"{format_name(name)}, for {classes}."
        elif label == VerdictLabel.INCONCLUSIVE or results.classes:
            inconclusive.append(name)
        else:
            yield label, _describe_main_hypotheses(evidence, name)
    yield from _describe_inconclusive(results, inconclusive)


def _describe_main_hypotheses(evidence: Evidence, theory: str) -> str:
    result = evidence.results.theories[theory]
    claims = {proxy.hypothesis: proxy.claim for proxy in evidence.model.theories[theory]}
    quotations = " ".join(f"“{claims[hypothesis]}”" for hypothesis in result.select_main_hypotheses())
    if not result.verdict.is_supported:
        positives = get_task_text(evidence.model.target).positives.capitalize()
        return f"{format_name(theory)}. {positives} show the opposite of: {quotations}"
    share = ""
    if result.share and evidence.results.has_shares:
        share = f", with a share of {format_estimate(tables.clip_share(result.share), '.0%')}"
    return f"{format_name(theory)}{share}. Most of all: {quotations}"


def _describe_inconclusive(
    results: TheoryResults, names: Sequence[str]
) -> Iterator[tuple[VerdictLabel, str]]:
    """Yield one line for each reason why theories among `names` have no conclusive verdict."""
    names_by_reason = defaultdict(list)
    for name in sorted(names, key=lambda name: results.theories[name].verdict.p):
        verdict = results.theories[name].verdict
        if verdict.skip_reason:
            reason = f"{tables.describe_verdict(verdict).capitalize()}."
        elif results.classes:
            reason = "No class fits significantly better than by chance."
        elif verdict.is_significant_only_uncorrected:
            direction = "As predicted" if verdict.is_as_predicted else "The opposite of the prediction"
            reason = f"{direction}, with a p under {SIGNIFICANCE_LEVEL} only before the correction."
        else:
            reason = "The test can neither confirm nor rule out an effect."
        names_by_reason[reason].append(name)
    for reason, theories in names_by_reason.items():
        yield VerdictLabel.INCONCLUSIVE, f"{join_names(theories)}. {reason}"


def _describe_discovery(evidence: Evidence) -> Iterator[str]:
    if not (discovery := evidence.discovery):
        return
    target = evidence.model.target
    if decomposition := evidence.loss_decomposition:
        shares = {name: tables.clip_share(share).value for name, share in decomposition.to_dict().items()}
        yield (
            f"Of all there is to explain about {get_task_text(target).subject}, the theories explain "
            f"{shares['theories']:.0%} and discovered features {shares['discovered']:.0%}. "
            f"That leaves about {shares['neither']:.0%} to neither."
        )
    if evidence.model.config.discover.random:
        yield f"As a control, the discovered features are {len(discovery.profiles)} random directions."
    elif confirmed := discovery.confirmed:
        yield (
            f"Discovered: {len(confirmed)} of the {len(discovery.profiles)} features "
            f"{'predict' if len(confirmed) > 1 else 'predicts'} the theories' errors better than chance "
            f"could. The first marks texts like those with {tables.format_feature_name(confirmed[0])}, and "
            f"counts {tables.format_feature_direction(confirmed[0], target)}."
        )
    else:
        yield "Nothing was discovered: no feature predicts the theories' errors better than chance could."


def _describe_scores(evidence: Evidence) -> str:
    target = evidence.model.target
    text = (
        f"On {format_counts(evidence.count_split('test'), 'test')}, the detector's "
        f"{tables.format_metric_name(target.metrics[target.primary_metric])} is "
        f"{format_estimate(evidence.score('test', 'ensemble'), '.2f')}."
    )
    if "ensemble" in evidence.find_chance_level_models():
        text += " That is not significantly better than chance."
    references = join_phrases(
        f"{REFERENCE_MODEL_TEXTS.get(name, f'the baseline {format_name(name)}')} scores "
        f"{evidence.score('test', name).value:.2f}"
        for name in evidence.select_reference_models()
    )
    return f"{text} For comparison, {references}." if references else text


def _describe_caveats(evidence: Evidence) -> Iterator[str]:
    caveats = evidence.caveats
    confounds = ", ".join(
        f"feature {number} is mostly {profile.confound.cause}"
        for number, profile in enumerate(evidence.discovery.confirmed if evidence.discovery else [], start=1)
        if profile.confound
    )
    if confounds:
        yield f"The data may give its labels away by accident: discovered {confounds}."
    if caveats.shared_series:
        theories = dict.fromkeys(name for names in caveats.shared_series.values() for name in names)
        yield (
            f"The theories {join_names(theories)} share series: "
            f"{_format_series_names(list(caveats.shared_series))}. That hides which of them deserves the "
            "credit. Each covers for the others, so leaving one out costs too little, and their verdicts go "
            "together."
        )
    if cluster_count := caveats.test_cluster_count:
        yield (
            f"The test rows come from only {cluster_count} texts, groups or contexts, which count as "
            f"{cluster_count} pieces of evidence. The scores' intervals are rough."
        )
    if caveats.is_unconstrained:
        yield (
            "With ebm.monotone=false, a theory can earn its share by learning the opposite of what it "
            "predicts. The verdicts are not affected."
        )
    if caveats.uncontrolled_series:
        yield (
            f"There are no controls for the series {_format_series_names(caveats.uncontrolled_series)}, so "
            "no claim that reads one gets a verdict. With many texts, almost any series differs between two "
            "kinds of text, so an AUROC is no proof."
        )
    if subgroups := join_phrases(
        f"“{name}” ({count:,})" for name, count in evidence.untested_subgroups.items()
    ):
        yield f"These groups have too few comparable texts in train and dev, and get no verdict: {subgroups}."
    if exclusions := join_phrases(
        f"{count:,} {EXCLUSION_TEXTS[reason]}" for reason, count in evidence.excluded_counts.items()
    ):
        yield f"Left out: {exclusions}."


def _format_series_names(names: Sequence[str]) -> str:
    """Join `names`, or the first `MAX_LISTED_SERIES` of them and the count of the others."""
    omitted_count = len(names) - MAX_LISTED_SERIES
    return join_names([*names[:MAX_LISTED_SERIES], f"{omitted_count} more"] if omitted_count > 1 else names)


def _print_scores(run_name: str, evidence: Evidence) -> None:
    """Print each model's scores, as in Table 1 of the THInC paper, and the ensemble's leads."""
    model, target = evidence.model, evidence.model.target
    primary = target.metrics[target.primary_metric]
    secondary = tables.select_metrics(evidence, target.secondary_metrics)
    rows = []
    for name in evidence.thresholds:
        score, proxies = evidence.score("test", name), model.feature_groups.get(name)
        row = [f"  {name}" if proxies else name, f"{score.value:.3f}", format_interval(score)]
        row += [f"{evidence.metrics[f'test/{name}/{metric}']:.3f}" for metric in secondary]
        row += [f"{model.weights[name]:.3f}", str(len(proxies))] if proxies else ["", ""]
        rows.append([*row, f"{evidence.score('dev', name).value:.3f}"])
    header = ["Model", primary.title, "95% interval", *(metric.title for metric in secondary.values())]
    title = f"{run_name}: {primary.title} on {format_counts(evidence.count_split('test'), 'test')}"
    TextTable(title, [*header, "Weight", "Proxies", f"Dev {primary.title}"], rows).print()
    if target.has_threshold:
        print(f"\nThe ensemble calls a text a joke from a probability of {model.threshold:.2f} up.")
    if names := evidence.find_chance_level_models():
        print(f"Not significantly better than chance on test, so no sign of learning: {', '.join(names)}.")
    print(f"\nAgainst the baselines in test {tables.format_metric_name(primary)}, with paired 95% intervals:")
    for name in evidence.thresholds:
        if name not in model.thresholds:
            print(
                f"  Against {name}, the ensemble is {tables.describe_lead(evidence.get_ensemble_lead(name))}."
            )
    if "fold" in evidence.predictions:
        rows = [[name, format_estimate(evidence.score("cv", name))] for name in evidence.thresholds]
        title = "Every text, scored by models that were fitted on the other folds:"
        TextTable(title, ["Model", primary.title], rows).print()
