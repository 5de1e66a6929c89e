"""`run`, an ablation, a sweep and `compare`, one after the other on one cache."""

from collections.abc import Iterator

import numpy as np
import psutil
from inputs import load_semeval
from measuring import Row, time_call, time_command, time_run

from thinc_humor.detector.ebm import fit_ebms
from thinc_humor.harness.composition import compose_config
from thinc_humor.proxies.proxy import compute_proxy_features
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.onepass import OnePass

STAGES = ("series", "proxies", "theories", "files")
THEORIES = ("superiority", "incongruity", "benign_violation", "script_opposition")
TRIALS = 3


def benchmark_runs() -> Iterator[Row]:
    for dataset in ("sample", "semeval"):
        options = (f"dataset={dataset}", "benchmark=none")
        time, memory, cold = time_run(*options)
        stages = ", ".join(f"{stage} {cold[f'seconds/{stage}']:.0f} s" for stage in STAGES)
        yield Row("`run`, cold", f"`{dataset}`", time, memory, stages)
        yield Row("`run`, warm", f"`{dataset}`", *time_run(*options, repeats=3)[:2])
        yield Row(
            "its first `+ablation=no_relief`", f"`{dataset}`", *time_run(*options, "+ablation=no_relief")[:2]
        )
        yield Row(
            "the same, again", f"`{dataset}`", *time_run(*options, "+ablation=no_relief", repeats=5)[:2]
        )
    yield Row(
        "its first `discover.features=20`", "`semeval`", *time_run(*options, "discover.features=20")[:2]
    )
    yield from _time_stages(cold["seconds/series"])
    _, memory, metrics = time_run(*options, "+sweep=ebm", f"sweep.trials={TRIALS}", "report.brief=true")
    yield Row(
        "a sweep's trial",
        "`semeval`",
        metrics["seconds/sweep"] / TRIALS,
        memory,
        f"mean of {TRIALS}, none pruned",
    )
    names = ["semeval/full", "semeval/no_relief"]
    yield Row("`compare`", "2 runs", *time_command("compare", *names, repeats=3))
    ablations = [f"{kind}_{theory}" for kind in ("no", "only") for theory in THEORIES]
    time_command("run", "-m", *options, "report.brief=true", f"+ablation={','.join(ablations)}")
    yield Row(
        "`compare`",
        "10 runs",
        *time_command("compare", *names, *(f"semeval/{n}" for n in ablations), repeats=3),
    )


def benchmark_xl() -> Iterator[Row]:
    """Runs of the largest backbone. The first quantises its weights."""
    options = ("tools=onepass_xl", "benchmark=none", "dataset=semeval")
    for limit, name in ((30, "its first"), (200, "then")):
        time, memory, metrics = time_run(*options, f"dataset.limit={limit}")
        note = f"series {metrics['seconds/series']:.0f} s"
        yield Row(f"`tools=onepass_xl`, {name}", f"{3 * limit:,} SemEval texts", time, memory, note)


def _time_stages(series_seconds: float) -> Iterator[Row]:
    """Time the features and one EBM on cached series, with the CPU utilization."""
    train = load_semeval("train")
    texts = [text for split in ("train", "dev", "test") for text in load_semeval(split)["text"]]
    series, features = compute_series([OnePass()], texts, Cache.from_environment()).series, {}
    for name in ("paper", "extended"):
        config = compose_config(f"proxies={name}")
        theories = {theory: config.proxies.build_proxies(theory) for theory in config.theories.names}
        psutil.cpu_percent()
        time = time_call(
            lambda theories=theories: features.update(compute_proxy_features(theories, series, NullCache()))
        )
        note = f"{time / series_seconds:.2f} of the series' time, on {psutil.cpu_percent():.0f}% of the cores"
        yield Row(f"the proxies, `{name}`", "`semeval`", time, note=note)
    labels = train["label"].to_numpy()
    time = time_call(
        fit_ebms,
        BinaryTarget(),
        [features["relief"][: len(train)]],
        [proxy.sign for proxy in theories["relief"]],
        labels,
        np.ones(len(train)),
        config.ebm,
        0,
        NullCache(),
    )
    yield Row("one theory's EBM", "`semeval`", time, note=f"on {psutil.cpu_percent():.0f}% of the cores")
