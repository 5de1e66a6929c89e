"""The `thinc-humor` command. Every subcommand imports its dependencies lazily, so that `--help` is fast."""

import atexit
import gc
import json
import logging
import os
import re
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from thinc_humor.cli.predict import OUTPUT_FORMATS, PredictOptions, predict_file
from thinc_humor.datasets.table_reader.source import (
    DELIMITERS,
    FILE_OPTION_NAMES,
    QUOTE_MODES,
    FileOptions,
    TableSource,
)
from thinc_humor.runtime.errors import InputError, exit_on_user_error
from thinc_humor.runtime.files import ROOT, read_yaml, write_atomically
from thinc_humor.runtime.hardware import DEVICES, PRECISIONS, Hardware

if TYPE_CHECKING:
    from thinc_humor.detector.model import DetectorModel
    from thinc_humor.harness.launch import Job
    from thinc_humor.runtime.cache import Cache

ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # An unreachable server then fails in seconds, not minutes.
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "HYDRA_FULL_ERROR": "1",  # Hydra then re-raises exceptions instead of printing them.
}
"""Default environment variables. The libraries read them on import."""
HYDRA_COMMANDS = {
    "run": "train, evaluate and track a detector",
    "corpus": "report on jokes with scores: lengths, words and clusters",
    "heads": "rebuild the heads and the word tables",
}
"""The summary of every subcommand whose arguments are Hydra overrides."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the subcommand in `arguments`, by default the process's command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    # A scheduler's SIGTERM then unwinds the stack like Ctrl-C, and the run is marked as killed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Importing the libraries creates millions of objects and few cycles. Collecting them would take seconds.
    gc.set_threshold(200_000)
    atexit.register(_skip_final_collection)
    logging.raiseExceptions = False  # On a full disk, every log record would print a traceback.
    command = arguments[0] if arguments else None
    try:
        with exit_on_user_error():
            if command in HYDRA_COMMANDS:
                _launch_hydra_command(command, list(arguments[1:]))
            else:
                options = build_parser().parse_args(arguments)
                options.handler(options)
    except BrokenPipeError:  # For example after `| head`. The flush at exit would raise it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        hint = " The same command resumes from the cache." if command in ("run", "heads") else ""
        print(f"\nInterrupted.{hint}", file=sys.stderr)
        sys.exit(130)


def _skip_final_collection() -> None:
    # Triton, which transformers' models import, would report every frozen object as a leak.
    if "triton" not in sys.modules:
        gc.freeze()


def _launch_hydra_command(command: str, arguments: list[str]) -> None:
    config_name = "config" if command == "run" else command
    if arguments in (["--help"], ["-h"]):
        print(format_hydra_help(config_name), end="")
        return
    from hydra.core.config_store import ConfigStore

    from thinc_humor.harness.launch import launch, run_command

    if command == "run":
        launch(config_name, run_command, arguments)
    elif command == "corpus":
        from thinc_humor.reddit.corpus import CorpusConfig, run_corpus_job

        ConfigStore.instance().store("corpus_schema", CorpusConfig)
        launch(config_name, run_corpus_job, arguments)
    else:
        from thinc_humor.heads.training import HeadsConfig

        ConfigStore.instance().store("heads_schema", HeadsConfig)
        launch(config_name, _run_heads_job, arguments)


def format_hydra_help(config_name: str) -> str:
    """Return the help of conf/CONFIG_NAME.yaml. Hydra's `--help` would compose the config once per group."""
    template = read_yaml(ROOT / "conf" / f"{config_name}.yaml")["hydra"]["help"]["template"]
    groups = {path.name: path for path in (ROOT / "conf").iterdir() if path.is_dir()}
    lines = [
        f"{group}: {', '.join(sorted(path.stem for path in directory.glob('*.yaml')))}\n"
        for group, directory in sorted((groups | {"experiment": ROOT / "experiments"}).items())
    ]
    return Template(template).substitute(APP_CONFIG_GROUPS="".join(lines))


def build_parser() -> ArgumentParser:
    """Return the parser of all subcommands. It only lists those whose arguments Hydra parses."""
    parser = ArgumentParser(
        prog="thinc-humor", description="Theory-driven humor detection.", suggest_on_error=True
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in HYDRA_COMMANDS.items():
        commands.add_parser(name, help=summary)
    for name, add_arguments, handler, summary in [
        ("compare", _add_compare_arguments, _run_compare, "test whether runs differ by more than chance"),
        ("rerun", _add_rerun_arguments, _run_rerun, "repeat a run, and check that its results are equal"),
        ("head", _add_head_arguments, _run_head, "train a head for a new concept"),
        ("explain", _add_explain_arguments, _run_explain, "say whether a text is a joke, and why"),
        ("predict", _add_predict_arguments, _run_predict, "add a prediction to each row of a file"),
        ("score", _add_score_arguments, _run_score, "score a joke by how its words do on Reddit"),
        ("serve", _add_serve_arguments, _run_serve, "explain texts in the browser"),
        ("cache", _add_cache_arguments, _run_cache, "show the cache's size, or clear it"),
    ]:
        subparser = commands.add_parser(name, help=summary)
        add_arguments(subparser)
        subparser.set_defaults(handler=handler)
    return parser


def _add_hardware_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=DEVICES, default="auto", help="where the models run (default: auto)"
    )
    parser.add_argument(
        "--precision", choices=PRECISIONS, default="auto", help="numeric format of the models (default: auto)"
    )


def _add_model_arguments(parser: ArgumentParser) -> None:
    _add_hardware_arguments(parser)
    parser.add_argument(
        "--model", default="bundled", metavar="M", help="bundled (default), large, or a run's id or directory"
    )
    parser.add_argument(
        "--import",
        dest="module_names",
        action="append",
        default=[],
        metavar="MODULE",
        help="import the module that defines a custom tool of the detector (repeatable)",
    )


def _add_file_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--text", metavar="COLUMN", help="the texts' column, or path in JSON (default: text)")
    parser.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")
    parser.add_argument("--sheet", help="of a workbook (default: the one with that column)")
    parser.add_argument("--no-header", dest="header", action="store_false", help="number the columns from 1")
    parser.add_argument("--delimiter", choices=DELIMITERS, help="between cells (default: detected)")
    parser.add_argument(
        "--quotes", choices=QUOTE_MODES, help="whether they enclose cells or are literal text"
    )


def _add_table_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--table", type=Path, help="word scores that `corpus` wrote (default: rJokes')")


def _open_cache() -> Cache:
    from thinc_humor.runtime.cache import Cache

    return Cache.from_environment()


def _open_model(options: Namespace) -> DetectorModel:
    from thinc_humor.harness.mlflow_model import open_detector

    hardware = Hardware(options.device, options.precision)
    return open_detector(options.model, hardware, options.module_names)


def _add_compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="*", metavar="RUN", help="an id, name or directory (default: latest)")
    parser.add_argument("--baseline", metavar="RUN", help="default: the unablated run")
    parser.add_argument(
        "--metric", help="such as auroc or spearman (default: f1, macro_f1, rmse or pair_accuracy)"
    )
    parser.add_argument("--split", choices=["test", "dev", "cv"], help="default: cv if all have it, or test")
    formats = parser.add_mutually_exclusive_group()
    for name in ("json", "markdown", "latex"):
        formats.add_argument(
            f"--{name}", dest="format", action="store_const", const=name, help=f"print {name}"
        )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw a forest plot: svg, pdf or png")


def _run_compare(options: Namespace) -> None:
    from thinc_humor.harness.runs import compare_runs
    from thinc_humor.reporting.comparison import print_comparison

    comparison = compare_runs(options.runs, options.baseline, options.metric, options.split)
    print_comparison(comparison, options.format, options.plot)


def _add_rerun_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="its directory or id")
    parser.add_argument("-o", "--output", type=Path, metavar="DIR", help="default: a new one in outputs/")
    parser.add_argument("--fresh", action="store_true", help="compute everything again, without the cache")


def _run_rerun(options: Namespace) -> None:
    from thinc_humor.harness.rerun import repeat_run

    if not repeat_run(options.run, options.output, _open_cache(), options.fresh):
        sys.exit(1)


def _run_heads_job(job: Job) -> None:
    from thinc_humor.harness.config import validate_config
    from thinc_humor.heads.training import HeadsConfig, train_heads

    config = validate_config(HeadsConfig, job.settings)
    train_heads(config.recipe, Path(config.output), config.hardware, job.cache)


def _add_head_arguments(parser: ArgumentParser) -> None:
    _add_file_arguments(parser)
    _add_hardware_arguments(parser)
    parser.add_argument("name", help="of the concept and its series")
    parser.add_argument("file", help="texts, each labelled as having the concept or not")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="for all the heads")
    parser.add_argument("--label", metavar="COLUMN", help="the column of the labels (default: label)")
    parser.add_argument("--classes", nargs=2, metavar=("WITHOUT", "WITH"), help="default: truth values")
    parser.add_argument("--heads", type=Path, metavar="DIR", help="to add to (default: the shipped ones)")


def _run_head(options: Namespace) -> None:
    from thinc_humor.datasets.config import DatasetConfig
    from thinc_humor.heads.training import add_concept_head, describe_exclusions
    from thinc_humor.tools.heads import DEFAULT_HEADS_DIRECTORY

    logging.basicConfig(format="%(message)s")
    logging.getLogger("thinc_humor").setLevel(logging.INFO)  # The reader logs the rows that it excludes.
    settings = {name: getattr(options, name) for name in ("text", "label", "classes", *FILE_OPTION_NAMES)}
    dataset = DatasetConfig(
        path=options.file, **{key: value for key, value in settings.items() if value is not None}
    )
    base_directory = options.heads or DEFAULT_HEADS_DIRECTORY
    hardware = Hardware(options.device, options.precision)
    try:
        head = add_concept_head(
            options.name, dataset, base_directory, options.output, hardware, _open_cache()
        )
    except InputError as error:  # The reader's messages name `dataset.*` keys, which are options here.
        message = re.sub(r"(?<=dataset\.classes)=\S+", "", str(error))
        message = message.replace("dataset.header=false", "--no-header")
        raise InputError(re.sub(rf"dataset\.(?=({'|'.join(settings)})\b)", "--", message)) from error
    print(describe_exclusions(head.row_count, head.example_count))
    print(
        f"On {head.scores['scored_on']:,} held-out texts, {options.name} has an AUROC of "
        f"{head.scores['auroc']:.3f} and a macro F1 of {head.scores['macro_f1']:.3f}.\n"
        f"Use the series with tools.onepass.heads={options.output}"
    )


def _add_explain_arguments(parser: ArgumentParser) -> None:
    _add_model_arguments(parser)
    parser.add_argument("text", help="in quotes, and after -- if it starts with a dash")
    parser.add_argument("--against", metavar="TEXT", help="explain why one of the two texts scores higher")
    parser.add_argument("--context", default="", metavar="TEXT", help="the prompt or turn that it answers")
    parser.add_argument("--details", action="store_true", help="also print the logits")
    parser.add_argument("--json", action="store_true", help="print every series and contribution")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page with the figures")


def _run_explain(options: Namespace) -> None:
    from thinc_humor.reporting.explanations import (
        build_explanation,
        print_explanation,
        render_explanation_page,
    )

    model = _open_model(options)
    explanation = build_explanation(model, options.text, options.against, options.context)
    if options.json:
        print(json.dumps(explanation.to_dict()))
    else:
        print_explanation(explanation, options.details)
    if options.html:
        write_atomically(options.html, render_explanation_page(model, explanation))


def _add_predict_arguments(parser: ArgumentParser) -> None:
    _add_model_arguments(parser)
    _add_file_arguments(parser)
    parser.add_argument("file", nargs="?", default="-", help="CSV, xlsx, Parquet, JSON, or one text per line")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="default: standard output")
    parser.add_argument("--format", choices=OUTPUT_FORMATS, help="default: by the extension of OUT")
    parser.add_argument("--context", metavar="COLUMN", help="the prompt or turn that each text answers")
    parser.add_argument("--against", metavar="COLUMN", help="for a detector of winners: the other text")
    parser.add_argument("--theories", action="store_true", help="add each theory's prediction")


def _run_predict(options: Namespace) -> None:
    source = TableSource(
        options.file, [options.text] if options.text else [], FileOptions.from_attributes(options)
    )
    predict_options = PredictOptions(options.context, options.against, options.theories)
    predict_file(_open_model(options), source, options.output, predict_options, options.format)


def _add_score_arguments(parser: ArgumentParser) -> None:
    _add_table_argument(parser)
    parser.add_argument("text", help="in quotes, and after -- if it starts with a dash")
    parser.add_argument("--suggest", action="store_true", help="find other words that fit, with RoBERTa")
    parser.add_argument("--formula", choices=["shrunk", "study"], default="shrunk")
    parser.add_argument("--json", action="store_true")


def _run_score(options: Namespace) -> None:
    from thinc_humor.reddit.word_scores import JokeScorer, WordScoreTable, print_score

    table = WordScoreTable.load(options.table)
    scored = JokeScorer(table).score(options.text, options.formula, options.suggest)
    if options.json:
        print(json.dumps(scored.to_dict()))
    else:
        print_score(table, scored, options.suggest)


def _add_serve_arguments(parser: ArgumentParser) -> None:
    _add_model_arguments(parser)
    _add_table_argument(parser)
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free port")


def _run_serve(options: Namespace) -> None:
    from thinc_humor.cli.serve import serve_model
    from thinc_humor.reddit.word_scores import JokeScorer, WordScoreTable

    if not 0 <= options.port < 2**16:
        raise InputError(f"--port must lie between 0 and 65535, not {options.port}.")
    serve_model(
        _open_model(options), JokeScorer(WordScoreTable.load(options.table)), options.host, options.port
    )


def _add_cache_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="later runs then compute everything again")


def _run_cache(options: Namespace) -> None:
    cache = _open_cache()
    size = f"{cache.get_size() / 1e6:,.1f} MB"
    if options.clear:
        cache.clear()
        print(f"Removed {size} from the cache in {cache.directory}. Datasets and pretrained models stay.")
    else:
        print(f"The cache in {cache.directory} takes {size}. --clear empties it.")
