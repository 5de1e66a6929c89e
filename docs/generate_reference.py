"""Generate docs/reference/ from docstrings, the command-line parser and conf/. Run it with `make docs`."""

import inspect
import json
import os
from annotationlib import Format
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, Field, fields, is_dataclass
from itertools import takewhile
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import griffe

from thinc_humor.cli.main import HYDRA_COMMANDS, build_parser
from thinc_humor.runtime.files import ROOT, read_default_settings, read_yaml
from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY

API = {
    "thinc_humor.Detector": "thinc_humor.estimator.Detector",
    "thinc_humor.load_run": "thinc_humor.harness.runs.load_run",
} | {
    path: path
    for path in (
        "thinc_humor.reporting.explanations.Explanation",
        "thinc_humor.harness.runs.RunResult",
        "thinc_humor.tools.tool.Tool",
        "thinc_humor.baselines.baseline.Baseline",
        "thinc_humor.harness.experiments.experiment.Experiment",
        "thinc_humor.harness.experiments.run.run_child",
        "thinc_humor.harness.plan.Plan",
        "thinc_humor.harness.tracking.Tracker",
        "thinc_humor.runtime.errors.InputError",
    )
}
SETTINGS = {
    "run": ["harness.config.RunConfig"],
    "dataset": ["datasets.config.DatasetConfig", "datasets.posts.PostsConfig"],
    "proxies": ["proxies.proxy.ProxySet", "proxies.proxy.Hypothesis", "proxies.calculators.Calculator"],
    "theories": ["harness.config.TheoriesConfig"],
    "drop": ["harness.config.DropConfig"],
    "ablation": ["harness.config.AblationConfig"],
    "ebm": ["detector.ebm.EBMConfig"],
    "ensemble": ["detector.ensemble.EnsembleConfig"],
    "discover": ["detector.config.DiscoveryConfig"],
    "evidence": ["evidence.config.EvidenceConfig"],
    "report": ["harness.config.ReportConfig"],
    "hardware": ["runtime.hardware.Hardware"],
    "tools": [
        "tools.tool.Tool",
        "tools.onepass.OnePass",
        "tools.lexicon.Lexicon",
        "tools.prefixes.Classifier",
        "tools.prefixes.ZeroShot",
        "tools.causal.CausalModel",
        "tools.conceptnet.ConceptNet",
        "tools.tagger.Tagger",
        "tools.discovered.Discovered",
    ],
    "benchmark": ["baselines.roberta.Roberta", "baselines.cnn.CNN"],
    "executor": ["tools.executor.Ray"],
    "sweep": ["harness.config.SweepConfig"],
    "ablations": ["harness.config.AblationsConfig"],
    "robustness": ["harness.config.RobustnessConfig"],
    "reception": ["harness.config.ReceptionConfig"],
    "corpus": ["reddit.corpus.CorpusConfig"],
    "recipe": ["heads.training.HeadTrainingConfig", "heads.concepts.ConceptConfig"],
}
"""The dataclasses below `thinc_humor` that define each section of the configuration."""
HELP_ENVIRONMENT = {"COLUMNS": "110", "NO_COLOR": "1"}
"""Makes argparse's help independent of the terminal."""
NOTICE = "`make docs` generates this page."


def parse_docstring(item: object) -> list[griffe.DocstringSection]:
    """Return the sections of the NumPy-style docstring of `item`."""
    return griffe.Docstring(inspect.getdoc(item) or "").parse("numpy", warnings=False)


def format_table(header: list[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a Markdown table whose cells are each on one line."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(str(cell).split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def format_docstring(item: object) -> Iterator[str]:
    """Yield the docstring of `item` as Markdown blocks."""
    for section in parse_docstring(item):
        if isinstance(section, griffe.DocstringSectionText):
            yield section.value
        elif isinstance(section, griffe.DocstringSectionAdmonition):
            yield section.value.description
        elif isinstance(section, griffe.DocstringSectionExamples):
            yield from (f"```python\n{example}\n```" for _, example in section.value)
        else:
            rows = (
                [
                    f"`{entry.name}`" if getattr(entry, "name", "") else "",
                    entry.annotation or "",
                    entry.description,
                ]
                for entry in section.value
            )
            yield format_table([section.kind.value.capitalize(), "Type", "Description"], rows)


def format_signature(name: str, function: Any) -> str:
    """Return a code block with the call signature of `function`, without annotations."""
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    shown = [
        parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"
    ]
    return f"```python\n{name}{inspect.Signature(shown)}\n```"


def build_api_page() -> Iterator[str]:
    """Yield the reference of the public classes and functions."""
    for public_path, path in API.items():
        item = resolve_name(path)
        module, _, name = public_path.rpartition(".")
        yield from (f"## {name}", f"`from {module} import {name}`")
        if inspect.isfunction(item):
            yield format_signature(name, item)
        yield from format_docstring(item)
        for member_name, member in vars(item).items():
            is_method = inspect.isfunction(member) or isinstance(member, classmethod)
            is_public = not member_name.startswith("_") and not member_name.endswith("_request")
            if is_public and (is_method or isinstance(member, property)):
                yield f"### {name}.{member_name}"
                if is_method:
                    yield format_signature(member_name, getattr(item, member_name))
                yield from format_docstring(getattr(item, member_name))


def format_default(field: Field[Any], configured: dict[str, Any]) -> str:
    """Return the default of `field`: its value in the default config option, or else in its dataclass."""
    default = field.default if field.default_factory is MISSING else field.default_factory()
    default = configured.get(field.name, default)
    return "" if default is MISSING or is_dataclass(default) else f"`{json.dumps(default)}`"


def build_settings_page() -> Iterator[str]:
    """Yield the config groups, and a table for every settings dataclass."""
    groups = {path.name: path for path in ROOT.glob("conf/*/")} | {"experiment": ROOT / "experiments"}
    rows = [
        [f"`{group}`", ", ".join(sorted(f"`{path.stem}`" for path in directory.glob("*.yaml")))]
        for group, directory in sorted(groups.items())
    ]
    yield from (
        "## Config groups",
        "Write `GROUP=OPTION`, with a `+` before `ablation`, `experiment` and `sweep`.",
    )
    yield format_table(["Group", "Options"], rows)
    for section, paths in SETTINGS.items():
        yield f"## {section}"
        for path in paths:
            schema = resolve_name(f"thinc_humor.{path}")
            descriptions = {
                name: entry.description
                for base in reversed(schema.__mro__[:-1])
                for docstring_section in parse_docstring(base)
                if isinstance(docstring_section, griffe.DocstringSectionAttributes)
                for entry in docstring_section.value
                for name in entry.name.split(", ")
            }
            has_default_option = section in ("ebm", "ensemble", "theories") or schema.__name__ == "Roberta"
            configured = read_default_settings(section) if has_default_option else {}
            if len(paths) > 1:
                yield f"### {schema.__name__}"
            yield parse_docstring(schema)[0].value
            rows = [
                [f"`{field.name}`", format_default(field, configured), descriptions[field.name]]
                for field in fields(schema)
                if field.init
            ]
            yield format_table(["Setting", "Default", "Description"], rows)


def build_commands_page() -> Iterator[str]:
    """Yield the help of every command."""
    parser = build_parser()
    yield f"```text\n{parser.format_help()}```"
    yield f"{', '.join(f'`{name}`' for name in HYDRA_COMMANDS)} take [settings](settings.md)."
    for name, subparser in parser._actions[-1].choices.items():
        if name not in HYDRA_COMMANDS:
            yield from (f"## {name}", f"```text\n{subparser.format_help()}```")


def build_datasets_page() -> Iterator[str]:
    """Yield the description, licence and credit of every declared dataset."""
    titles = {
        "": "Datasets for `dataset=NAME`",
        "parts": "Parts for `extra` and `unseen`",
        "concepts": "Corpora of the concept heads",
    }
    for directory, title in titles.items():
        rows = []
        for path in sorted((ROOT / "conf/dataset" / directory).glob("*.yaml")):
            dataset = read_yaml(path)
            if "defaults" in dataset:
                dataset = read_yaml(path.with_stem(dataset["defaults"][0])) | dataset
            comments = [
                line[2:]
                for line in takewhile(lambda line: line.startswith("# "), path.read_text().splitlines())
            ]
            rows.append(
                [f"`{path.stem}`", " ".join(comments), dataset.get("licence", ""), dataset.get("credit", "")]
            )
        yield from (f"## {title}", format_table(["Name", "Description", "Licence", "Credit"], rows))
    yield "The package contains weights trained on the concept corpora, and the texts of `written` only."


def build_heads_page() -> Iterator[str]:
    """Yield the corpora and held-out scores of every shipped head."""
    recipe = read_yaml(ROOT / "conf/heads.yaml")["recipe"]
    sizes = ("small", "large", "xl")
    scores = [
        json.loads((DEFAULT_HEADS_DIRECTORY.with_name(size) / "scores.json").read_text()) for size in sizes
    ]
    rows = []
    for name, score in scores[0].items():
        concept = recipe["concepts"].get(name, {"corpora": ["ud_ewt"]})
        metric = "auroc" if "auroc" in score else "correlation"
        rows.append([
            ", ".join(f"`{series}`" for series in concept.get("series", [name]) if series),
            ", ".join(f"`{corpus}`" for corpus in concept["corpora"]),
            f"{score['trained_on']:,}",
            f"{score['scored_on']:,}",
            *(f"{by_head[name][metric]:.3f}" if name in by_head else "" for by_head in scores),
        ])  # fmt: skip
    yield (
        "Each head is scored on held-out texts of its own [corpora](datasets.md), and not on jokes. "
        "The figures are AUROCs averaged over classes, and a correlation for `local_surprisal`. "
        "The counts are the small model's. The larger ones use 40% and at most 20% of its sample sizes, "
        "so an XL score has a standard error of about 0.04. "
        "The corpus `written` is model-written and model-labelled, which inflates its scores."
    )
    yield format_table(["Series", "Corpora", "Trained on", "Scored on", "135M", "360M", "1.7B"], rows)


def build_pages() -> dict[str, str]:
    """Return the Markdown of every reference page, by file name."""
    pages = {
        "api.md": ("API", build_api_page),
        "settings.md": ("Settings", build_settings_page),
        "commands.md": ("Command", build_commands_page),
        "datasets.md": ("Dataset", build_datasets_page),
        "heads.md": ("Head", build_heads_page),
    }
    return {
        name: "\n\n".join([f"# {title} reference", NOTICE, *build_page()]) + "\n"
        for name, (title, build_page) in pages.items()
    }


if __name__ == "__main__":
    os.environ.update(HELP_ENVIRONMENT)
    for file_name, content in build_pages().items():
        (Path(__file__).parent / "reference" / file_name).write_text(content, encoding="utf-8")
