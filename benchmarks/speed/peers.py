"""The series against the paper's method, and RoBERTa's training against a stock Trainer.

The paper's method is seven RoBERTa-base classifiers, each run on every prefix. A classifier's cost does not
depend on its weights, so roberta-base is timed and counted seven times. The comparison favours that method:
it gets distinct prefixes sorted by length, and is not charged for Llama 2, ConceptNet or the tagger.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import torch
from inputs import load_semeval, sample_jokes
from measuring import Row, time_call
from scipy.stats import bootstrap
from sklearn.metrics import f1_score, roc_auc_score
from transformers import (
    Trainer,
    TrainingArguments,
    set_seed,
)

from thinc_humor.baselines.roberta import Roberta
from thinc_humor.harness.composition import compose_config
from thinc_humor.harness.config import build_component
from thinc_humor.metrics.significance import DEFAULT_RESAMPLE_COUNT, bootstrap_metric, estimate_metric
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.hardware import Hardware
from thinc_humor.runtime.hub import load_pretrained, load_tokenizer
from thinc_humor.runtime.onednn import Int8Product
from thinc_humor.runtime.parallel import batch_by_length
from thinc_humor.targets.classification import BinaryTarget
from thinc_humor.tools.backends.llama import VOCABULARY_WEIGHT
from thinc_humor.tools.executor import compute_series
from thinc_humor.tools.onepass import OnePass

CLASSIFIER_COUNT, ROUND_COUNT = 7, 3
PREFIX_STRIDE = 10
"""The classifier is timed on one in this many of the prefixes, which are sorted by length."""


def benchmark_series() -> Iterator[Row]:
    """Time the series in int8 and in this machine's fastest float precision."""
    floats = Hardware().resolve()
    variants = (
        [Hardware(precision="int8").resolve(can_quantize=True), floats]
        if floats.device == "cpu"
        else [floats]
    )
    tools = {variant.precision: OnePass(point=False, hardware=variant) for variant in variants}
    ours = {name: partial(_compute_series, tool) for name, tool in tools.items()}
    theirs = {variant.precision: _build_prefix_classifier(variant) for variant in variants}
    inputs = {
        "SemEval test texts": list(load_semeval("test")["text"])[:300],
        "jokes of 4 to 10 words": sample_jokes(4, 10, 400),
        "jokes of 60 to 80 words": sample_jokes(60, 80, 24),
    }
    for work in (*ours.values(), *theirs.values()):
        work(["A sentence that loads the model and is not timed."])
    for name, texts in inputs.items():
        # Interleaved, so that drift in the machine's speed affects all variants equally.
        rounds = [
            [
                [
                    time_call(ours[p], texts),
                    _measure_peak_rate(tools[p].hardware),
                    time_call(theirs[p], texts),
                ]
                for p in tools
            ]
            for _ in range(ROUND_COUNT)
        ]
        medians = dict(zip(tools, np.median(rounds, axis=0), strict=True))
        for precision, (time, peak, _) in medians.items():
            speedups = (
                f"{CLASSIFIER_COUNT * PREFIX_STRIDE * item[2] / time:.0f} times in {p}"
                for p, item in medians.items()
            )
            note = f"against the paper's method, {' and '.join(speedups)}; "
            share = _count_operations(tools[precision], texts) / time / peak
            note += f"{share:.0%} of a peak of {peak / 1e9:.0f} GOP/s"
            yield Row(f"the series, {precision}", f"{len(texts)} {name}", time, note=note)


def _compute_series(tool: OnePass, texts: list[str]) -> None:
    compute_series([tool], texts, NullCache())


def _count_operations(tool: OnePass, texts: list[str]) -> int:
    """Count the matrix-product operations for the distinct prefixes of `texts`."""
    backbone = tool._readout.backbone
    weights = sum(
        backbone.model.weights.load_matrix(name).numel()
        for name in [*backbone.model.names, VOCABULARY_WEIGHT]
    )
    return 2 * weights * sum(backbone.process_texts(texts, tool.token_budget, lambda batch: len(batch.ids)))


def _measure_peak_rate(hardware: Hardware) -> float:
    """Return the operations per second of the fastest square matrix product."""
    rates = []
    for size in (1024, 2048):
        if hardware.precision == "int8":
            x = torch.randint(64, (size, size), dtype=torch.uint8)
            product = Int8Product(x.to(torch.int8), torch.ones(size))
        else:
            x = torch.randn(size, size, dtype=hardware.dtype, device=hardware.device)
            product = x.matmul
        rates += [2 * size**3 / time_call(lambda x=x, f=product: f(x)[0, 0].item()) for _ in range(5)]
    return max(rates)


def _build_roberta() -> Roberta:
    return build_component(Roberta, "benchmark", compose_config().benchmark)


def _build_prefix_classifier(hardware: Hardware) -> Callable[[list[str]], None]:
    source = (_build_roberta().model, _build_roberta().revision)
    tokenizer = load_tokenizer(*source)
    classifier = load_pretrained("AutoModelForSequenceClassification", *source, dtype=torch.float32).to(
        hardware.device
    )
    if hardware.precision == "int8":  # Dynamic quantization, regardless of its accuracy.
        classifier = torch.ao.quantization.quantize_dynamic(classifier, {torch.nn.Linear})

    def classify(texts: list[str]) -> None:
        encoded = tokenizer(texts)["input_ids"]
        distinct = sorted({(*ids[:end], ids[-1]) for ids in encoded for end in range(2, len(ids))})
        prefixes = sorted(distinct, key=len)[PREFIX_STRIDE // 2 :: PREFIX_STRIDE]
        with torch.no_grad(), hardware.autocast():
            for batch in batch_by_length([len(prefix) for prefix in prefixes], 1024):
                inputs = tokenizer.pad({"input_ids": [list(prefixes[p]) for p in batch]}, return_tensors="pt")
                classifier(**inputs.to(hardware.device)).logits.softmax(dim=-1).cpu()

    return classify


def benchmark_training() -> Iterator[Row]:
    """Each side loads its model, trains on SemEval's train split and predicts its test split."""
    settings, train, test, predictions = _build_roberta(), load_semeval("train"), load_semeval("test"), []
    task, labels = (
        (list(train["text"]), train["label"].to_numpy(), list(test["text"])),
        test["label"].to_numpy(),
    )
    ours = time_call(
        lambda: predictions.append(settings.fit_predict(train, test, 0, Cache.from_environment()))
    )
    yield Row(
        "the RoBERTa benchmark", "`semeval`", ours, note=f"F1 {f1_score(labels, predictions[0] >= 0.5):.3f}"
    )
    with redirect_stdout(sys.stderr):
        theirs = time_call(lambda: predictions.append(_train_stock_model(settings, *task)))
    lead = bootstrap_metric(BinaryTarget.metrics["f1"], labels, *(item >= 0.5 for item in predictions))
    f1 = f1_score(labels, predictions[1] >= 0.5)
    note = f"{theirs / ours:.1f} times as long; F1 {f1:.3f}, "
    note += f"and ours leads by {lead.value:+.3f} ({lead.low:+.3f} to {lead.high:+.3f})"
    yield Row("a stock `Trainer`", "`semeval`", theirs, note=note)


def _train_stock_model(
    settings: Roberta, train_texts: list[str], labels: np.ndarray, texts: list[str]
) -> np.ndarray:
    """Train all layers with transformers' Trainer and the benchmark's settings, and predict `texts`."""
    hardware, source = settings.hardware.resolve(), (settings.model, settings.revision)
    set_seed(0)
    tokenizer = load_tokenizer(*source)
    arguments = TrainingArguments(
        "trainer",
        num_train_epochs=settings.epochs,
        per_device_train_batch_size=settings.batch_size,
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup,
        bf16=hardware.precision == "bf16",
        use_cpu=hardware.device == "cpu",
        save_strategy="no",
        report_to="none",
    )
    rows = [dict(tokenizer(text), labels=int(label)) for text, label in zip(train_texts, labels, strict=True)]
    model = load_pretrained("AutoModelForSequenceClassification", *source, dtype=torch.float32)
    trainer = Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer)
    trainer.train()
    logits = trainer.predict([dict(tokenizer(text)) for text in texts]).predictions
    return torch.tensor(logits).softmax(dim=1)[:, 1].numpy()


def benchmark_metrics() -> Iterator[Row]:
    """Time an AUROC interval with the vectorized metric and with scikit-learn's."""
    labels = load_semeval("test")["label"].to_numpy()
    predictions = np.random.default_rng(0).normal(labels)
    ours = time_call(estimate_metric, BinaryTarget.metrics["auroc"], labels, predictions)
    theirs = time_call(
        lambda: bootstrap(
            (labels, predictions),
            roc_auc_score,
            paired=True,
            n_resamples=DEFAULT_RESAMPLE_COUNT,
            method="percentile",
        )
    )
    yield Row(
        "an AUROC's interval",
        "1,000 texts",
        ours,
        note=f"{theirs / ours:.0f} times as fast as with scikit-learn's metric",
    )
