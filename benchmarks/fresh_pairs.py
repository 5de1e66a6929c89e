"""Measure whether a detector responds to the joke or only to its register, on 200 minimal pairs.

Each setup has a funny and a plain ending. The pairs are model-written and model-labelled, independently of
all training data.

    python benchmarks/fresh_pairs.py [DIRECTORY]
"""

import argparse
from importlib.resources import files

import pandas as pd

from thinc_humor import Detector
from thinc_humor.detector.serialization import PRETRAINED_DIRECTORIES
from thinc_humor.metrics.significance import compute_wilson_interval
from thinc_humor.reporting.formatting import format_estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "directory",
        nargs="?",
        default=PRETRAINED_DIRECTORIES["bundled"],
        help="default: the bundled detector",
    )
    detector = Detector.load(parser.parse_args().directory)
    pairs = pd.read_csv(str(files("thinc_humor.datasets") / "written/fresh_pairs.csv"))
    funny, plain = (
        detector.predict_proba(pairs["setup"] + " " + pairs[end])[:, 1] for end in ("funny", "plain")
    )
    outcomes = {
        "pair accuracy": funny > plain,
        "false-positive rate": plain >= detector.model_.threshold,
        "recall": funny >= detector.model_.threshold,
    }
    for name, values in outcomes.items():
        print(f"{name:20} {format_estimate(compute_wilson_interval(values), '.1%')}")


if __name__ == "__main__":
    main()
