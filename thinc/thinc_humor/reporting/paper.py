"""The export for a user's own paper: tables in LaTeX and CSV, figures in PDF, and a methods paragraph."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from thinc_humor.datasets.clusters import CLUSTER_COLUMNS
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.detector.config import CANDIDATE_COUNT
from thinc_humor.evidence.evidence import Evidence
from thinc_humor.evidence.scores import build_score_table
from thinc_humor.evidence.verdicts import build_result_table
from thinc_humor.metrics.significance import SIGNIFICANCE_LEVEL
from thinc_humor.reporting import charts, tables
from thinc_humor.reporting.formatting import (
    TextTable,
    escape_latex,
    escape_markdown,
    format_counts,
    format_estimate,
    format_interval,
    format_name,
    format_p_value,
    join_names,
    join_phrases,
    to_single_line,
)
from thinc_humor.reporting.rendering import FigureWriter
from thinc_humor.reporting.wording import EXCLUSION_TEXTS, get_task_text
from thinc_humor.runtime.cache import Cache
from thinc_humor.runtime.formats import write_csv
from thinc_humor.tools.lexicon import WORD_LIST_COUNT, Lexicon, MatchedWordLists
from thinc_humor.tools.series import ControlHeads
from thinc_humor.tools.tool import Tool

THEORY_COLUMNS = ("Verdict", "AUROC", "Chance", "Corrected p", "Share")
"""The columns of evidence.tex. More would not fit the width of a page; evidence.csv has all of them."""
METHOD_CITATIONS = (
    "The method: De Marez, Winters and Rigouts Terryn (2024), THInC: A Theory-Driven Framework for "
    "Computational Humor Detection",
    "The models: Nori, Jenkins, Koch and Caruana (2019), InterpretML: A Unified Framework for Machine "
    "Learning Interpretability",
)
DISCOVERY_CITATION = (
    "The discovered features: Movva, Peng, Garg, Kleinberg and Pierson (2025), Sparse Autoencoders for "
    "Hypothesis Generation"
)
ENSEMBLE_TEXTS = {
    "stacked": "each theory, and their outputs were summed with non-negative weights",
    "soft_vote": "each theory, and their answers were averaged with non-negative weights",
    "joint": "all theories together, and its output was scaled by a weight",
}
"""For each ensemble method, the continuation of "One explainable boosting machine was fitted for"."""
CONTROL_TEXTS = {
    ControlHeads.kind: "control series of its own tool, which measure nothing (for the language model, "
    "heads that were trained on shuffled labels)",
    MatchedWordLists.kind: "each of {word_list_count} random word lists of matched token frequency",
}


def write_paper(
    directory: Path,
    evidence: Evidence,
    datasets: Sequence[DatasetConfig],
    versions: Mapping[str, str],
    cache: Cache,
) -> None:
    """Create `directory` and write a run's tables, figures and methods into it.

    Parameters
    ----------
    directory : Path
        The output directory, which must not exist.
    evidence : Evidence
        The run's results.
    datasets : sequence of DatasetConfig
        The run's dataset, followed by any extra training datasets.
    versions : mapping of str to str
        The version of each library that the methods paragraph names.
    cache : Cache
        Stores the rendered figures.
    """
    directory.mkdir()
    results = evidence.results
    write_csv(build_score_table(evidence.metrics), directory / "results.csv")
    write_csv(build_result_table(results.ranked), directory / "evidence.csv")
    for name, table in _build_latex_tables(evidence).items():
        (directory / f"{name}.tex").write_text(table.to_latex(), encoding="utf-8")

    writer = FigureWriter(cache, directory, "pdf")
    writer.write_charts("", charts.draw_verdict_overview, {"evidence": (list(results.ranked.items()),)})
    if (confusion := evidence.confusion) is not None:
        arguments = (list(confusion), confusion.to_numpy())
        writer.write_charts("", charts.draw_confusion_matrix, {"confusion": arguments})
        writer.write_charts(
            "", charts.draw_verdict_panels, {"classes": (charts.build_panels(results.classes),)}
        )

    sentences = [*_describe_data(evidence, datasets), *_describe_model(evidence), *_describe_tests(evidence)]
    software = join_phrases(f"{name} {version}" for name, version in versions.items())
    sentences.append(f"The run had the seed {evidence.model.config.seed}, and used {software}.")
    paragraph = to_single_line(" ".join(sentences))
    citations = list(map(to_single_line, _collect_citations(evidence, datasets)))
    for suffix, escape, comment, bullet in (
        ("md", escape_markdown, "", "-"),
        ("tex", escape_latex, "%", "%"),
    ):
        lines = [escape(paragraph), "", f"{comment}Sources to cite:", ""]
        lines += [f"{bullet} {escape(citation)}" for citation in citations]
        (directory / f"methods.{suffix}").write_text("\n".join(lines) + "\n", encoding="utf-8")


def describe_null(evidence: Evidence) -> str:
    """Return sentences on the null distribution of each theory, and on the theories that have none."""
    theories_by_kinds = defaultdict(list)
    for name in evidence.model.theories:
        theories_by_kinds[evidence.get_control_kinds(name)].append(name)
    word_list_count = min(WORD_LIST_COUNT, evidence.config.max_control_count or WORD_LIST_COUNT)
    sentences = []
    for kinds, names in theories_by_kinds.items():
        subject = "each theory" if len(theories_by_kinds) == 1 else join_names(names)
        templates = (CONTROL_TEXTS[kind] for kind in kinds)
        if controls := ", or by ".join(templates).format(word_list_count=word_list_count):
            sentences.append(
                f"The null for {subject} has the same proxies, with each series replaced by {controls}."
            )
        else:
            sentences.append(f"No test was made for {subject}, which reads a series without controls.")
    if any(theories_by_kinds):
        sentences.append("p is two-sided, and is the larger of those against that null and shuffled labels.")
    return " ".join(sentences)


def describe_compared_texts(evidence: Evidence) -> str:
    """Return a sentence on which texts the AUROCs compare, or "" if there are no pairs or contexts."""
    if evidence.results.sample.is_paired:
        return "Each text was compared only with the other text of its pair."
    if evidence.results.sample.is_stratified:
        return "Texts that share a context were compared only within it, and any other texts with each other."
    if "context" in evidence.dataset.table:
        return "The label hardly varies within a context, so texts were compared across contexts."
    return ""


def describe_tool(tool: Tool) -> str:
    """Return a noun phrase for the source of the series of `tool`, such as "a lexicon of 40 entries"."""
    if isinstance(tool, Lexicon):
        return f"a lexicon of {tool.entry_count:,} entries" + (
            f" ({Path(tool.path).name})" if tool.path else ""
        )
    identity = tool.identity()
    if "model" not in identity:
        return f"the tool {tool.key}"
    details = [f"{name} {identity[name]!s:.10}" for name in ("revision", "precision") if name in identity]
    return f"the model {identity['model']}" + (f" ({', '.join(details)})" if details else "")


def _build_latex_tables(evidence: Evidence) -> dict[str, TextTable]:
    results, target = evidence.results, evidence.model.target
    null_text = " ".join(filter(None, (describe_null(evidence), describe_compared_texts(evidence))))
    definitions = tables.define_theory_columns(target, THEORY_COLUMNS)
    theory_title = " ".join(
        [
            f"The theories on {tables.format_sample_size(results)} of train and dev, with 95% intervals.",
            *(f"{column}: {definition}" for column, definition in definitions.items()),
            null_text,
        ]
    )
    score_title = f"Scores on {format_counts(evidence.count_split('test'), 'test')}, with 95% intervals."
    hypothesis_rows = [
        [
            format_name(theory),
            format_name(hypothesis),
            verdict.label,
            format_estimate(verdict.auroc, ".2f"),
            format_interval(verdict.chance, ".2f"),
            format_p_value(verdict.p_holm),
        ]
        for theory, result in results.theories.items()
        for hypothesis, verdict in result.hypotheses.items()
    ]
    model_table = tables.build_model_table(score_title, evidence)
    theory_table = tables.build_theory_table(theory_title, results.ranked)
    latex_tables = {
        "results": model_table.drop_columns(tables.LEAD_COLUMN, "Threshold", "Weight"),
        "evidence": theory_table.select_columns(["Theory", *THEORY_COLUMNS]),
        "hypotheses": TextTable(
            f"Each hypothesis, tested as a theory is, with Holm's correction within its theory. {null_text}",
            ["Theory", "Hypothesis", "Verdict", "AUROC", "Chance", "Corrected p"],
            hypothesis_rows,
        ),
    }
    if evidence.discovery and evidence.discovery.confirmed:
        latex_tables["discovered"] = tables.build_discovery_table(evidence.discovery.confirmed, target)
    if evidence.confusion is not None:
        latex_tables["classes"] = tables.build_class_table(results)
        latex_tables["confusion"] = tables.build_confusion_table(evidence.confusion)
    return latex_tables


def _collect_citations(evidence: Evidence, datasets: Sequence[DatasetConfig]) -> Iterator[str]:
    model = evidence.model
    yield from METHOD_CITATIONS
    yield from (f"The data, {dataset.name}: {dataset.credit}" for dataset in datasets if dataset.credit)
    if evidence.discovery:
        yield DISCOVERY_CITATION
    for theory, proxies in model.theories.items():
        sources = dict.fromkeys(
            name for proxy in proxies if proxy.source for name in proxy.source.split("; ")
        )
        if sources:
            yield f"{format_name(theory).capitalize()}: {'; '.join(sources)}"
    identities = [tool.identity() for tool in model.tools.values()]
    identities += [baseline.identity() for baseline in evidence.baselines.values()]
    for name in dict.fromkeys(identity["model"] for identity in identities if "model" in identity):
        yield f"The pretrained model {name}, as its model card asks"


def _describe_data(evidence: Evidence, datasets: Sequence[DatasetConfig]) -> Iterator[str]:
    dataset, *extra_datasets = datasets
    table = evidence.dataset.table
    split_names = {"train": "training", "dev": "development", "test": "test"}
    sizes = join_phrases(
        format_counts(evidence.count_split(split), name) for split, name in split_names.items()
    )
    yield (
        f"We tested theories of humor with the THInC framework (De Marez et al., 2024) on {dataset.name}, "
        f"with {sizes}."
    )
    yield get_task_text(evidence.model.target).task_description
    if dataset.limit:
        yield f"Each split was cut to a random sample of at most {dataset.limit:,} texts."
    if extra_names := join_names(extra.name for extra in extra_datasets):
        yield f"Training and development include texts of {extra_names}."
    for reason, count in evidence.excluded_counts.items():
        yield f"We left out {count:,} {EXCLUSION_TEXTS[reason]}."
    if "context" in table:
        yield "Each text was read after its context, and only the text itself was measured."
    cluster_columns = " or ".join(name for name in ("text", *CLUSTER_COLUMNS) if name in table)
    yield f"Rows of the same {cluster_columns} were resampled together."


def _describe_model(evidence: Evidence) -> Iterator[str]:
    model, config = evidence.model, evidence.model.config
    proxy_names = {proxy.name for proxies in model.theories.values() for proxy in proxies}
    yield (
        f"Each text became {len(config.series_names)} series of values along its tokens, from "
        f"{join_phrases(map(describe_tool, model.tools.values()))}. "
        f"They gave {len(proxy_names)} proxies for the hypotheses of {join_names(model.theories)}."
    )
    selection_data = "the development split"
    if config.build_selection_folds(evidence.dataset.table):
        selection_data += " and out-of-fold predictions on the training split"
    yield (
        "One explainable boosting machine (Nori et al., 2019) was fitted for "
        f"{ENSEMBLE_TEXTS[config.ensemble.method]} from {selection_data}."
    )
    constraint = "held to" if config.is_monotone else "free to go against"
    yield f"Each feature function was {constraint} the direction of its hypothesis."
    if config.hard_negative_count:
        yield "Two further models, of a joke's twist and of its ending's fit, were multiplied in."
    if evidence.discovery:
        candidates = (
            f"{config.discover.random} random directions"
            if config.discover.random
            else f"{CANDIDATE_COUNT} features of sparse autoencoders that had learned the model's mean "
            "states without labels"
        )
        yield (
            f"Of {candidates}, the {config.discover.features} that best predicted the theories' out-of-fold "
            "errors on the training split were added as a further, free model, which played no part in the "
            "verdicts."
        )
    yield (
        "The models, baselines included, were then refitted on the same training and development texts "
        "with the same weights, and scored on the test split."
    )
    if "fold" in evidence.predictions:
        yield f"They were also cross-validated in {evidence.predictions['fold'].nunique()} folds."


def _describe_tests(evidence: Evidence) -> Iterator[str]:
    task = get_task_text(evidence.model.target)
    yield (
        "A theory was judged without fitting and without test texts, by how often the mean of its "
        f"standardised proxies, each signed by its hypothesis, puts {task.positive} above {task.negative} "
        "(AUROC)."
    )
    yield from filter(None, (describe_compared_texts(evidence), describe_null(evidence)))
    family = "theories and classes" if evidence.results.classes else "theories"
    yield (
        f"Verdicts are at alpha = {SIGNIFICANCE_LEVEL}, with Holm's correction over the tested {family}. "
        "Hypotheses were judged alike, with Holm's correction within a theory."
    )
    if evidence.subgroup_results:
        yield "For verdicts within subgroups, each correction also spanned all subgroups."
    if evidence.results.has_shares:
        yield "A theory's share is its Shapley value of the held-out gain on the development split."
    resample_count = evidence.config.resample_count
    yield f"Intervals are at 95%. Those of scores and shares come from {resample_count:,} resamples."
