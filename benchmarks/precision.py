"""Compare int8 with fp32 on SemEval's train and dev splits. Series that are not cached are computed.

python benchmarks/precision.py [OVERRIDE ...]
"""

import sys
from dataclasses import dataclass, replace

import numpy as np

from thinc_humor.datasets.splits import Splits
from thinc_humor.detector.features import FeatureDataset, compute_features
from thinc_humor.detector.model import DetectorModel
from thinc_humor.detector.training import train_on_train_split
from thinc_humor.evidence.scores import build_auroc_estimator
from thinc_humor.evidence.theory_tests import TheoryTester
from thinc_humor.evidence.verdicts import correct_results
from thinc_humor.harness.composition import compose_plan
from thinc_humor.harness.experiments.experiment import load_rows
from thinc_humor.metrics.scores import AUROC
from thinc_humor.runtime.arrays import Array
from thinc_humor.runtime.cache import Cache
from thinc_humor.tools.onepass import BACKBONE_SERIES, PUNCHLINE_SERIES

UNBATCHED_TEXT_COUNT = 100


@dataclass
class PrecisionRun:
    """The train and dev features at one precision, and a detector that was fitted on the train split."""

    dataset: FeatureDataset
    model: DetectorModel
    cache: Cache

    @classmethod
    def from_precision(cls, precision: str) -> PrecisionRun:
        plan = compose_plan(
            "dataset=semeval", "benchmark=none", f"hardware.precision={precision}", *sys.argv[1:]
        )
        rows = Splits(load_rows(plan.config.dataset, plan)).train_dev
        dataset = compute_features(plan.detector_config, rows, plan.cache, plan.executor)
        return cls(dataset, train_on_train_split(plan.detector_config, dataset, plan.cache).model, plan.cache)

    def predict_dev(self) -> Array:
        return self.model.predict_features(self.dataset.features)["ensemble"][
            Splits(self.dataset.table).is_dev
        ]

    def describe_verdicts(self) -> dict[str, str]:
        indices = np.arange(len(self.dataset.table))
        tester = TheoryTester(self.dataset, indices, self.cache)
        results = tester.test_theories(
            self.model.theories, indices, build_auroc_estimator(self.dataset.table)
        )
        corrected = correct_results({"": results})[""]
        return {
            name: f"{result.verdict.label}, p {result.verdict.p:.3f}" for name, result in corrected.items()
        }


def main() -> None:
    fp32, int8 = PrecisionRun.from_precision("fp32"), PrecisionRun.from_precision("int8")
    expected, actual = fp32.dataset.series.series, int8.dataset.series.series
    concepts = [name for name in expected if name not in (*BACKBONE_SERIES, *PUNCHLINE_SERIES)]
    token_errors = np.abs([actual[name].values - expected[name].values for name in concepts]).max(axis=0)
    text_errors = np.maximum.reduceat(token_errors, expected[concepts[0]].offsets[:-1])
    print(
        f"A text's largest error in any concept is under 0.05 for {np.mean(text_errors < 0.05):.2%} of texts."
    )
    print("Its median, 99th percentile and maximum:", np.quantile(text_errors, [0.5, 0.99, 1]).round(3))

    dev_rows = Splits(fp32.dataset.table).dev
    labels = dev_rows["label"].to_numpy()
    variants = {"the same detector": replace(fp32, dataset=int8.dataset), "one fitted in int8": int8}
    for name, run in variants.items():
        is_changed = fp32.model.decide(fp32.predict_dev()) != run.model.decide(run.predict_dev())
        auroc_change = AUROC(labels, run.predict_dev()) - AUROC(labels, fp32.predict_dev())
        print(
            f"With {name}, {is_changed.mean():.1%} of dev decisions change, "
            f"and the AUROC by {auroc_change:+.4f}."
        )
        print(f"  The thresholds are {fp32.model.threshold:.3f} and {run.model.threshold:.3f}.")

    for precision, run in {"fp32": fp32, "int8": int8}.items():
        unbatched = np.concatenate(
            [run.model.predict([text]) for text in dev_rows["text"][:UNBATCHED_TEXT_COUNT]]
        )
        max_change = np.abs(unbatched - run.predict_dev()[:UNBATCHED_TEXT_COUNT]).max()
        print(f"In {precision}, scoring a text alone changes its probability by at most {max_change:.1e}.")
        print(run.describe_verdicts())


if __name__ == "__main__":
    main()
