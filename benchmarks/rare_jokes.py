"""Measure the default detector's F1 on SemEval with the jokes of each split subsampled to 10% and 25%.

python benchmarks/rare_jokes.py
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from thinc_humor.harness.composition import compose_config
from thinc_humor.runtime.files import ROOT


def subsample_jokes(rows: pd.DataFrame, joke_fraction: float) -> pd.DataFrame:
    jokes, others = rows[rows["label"] == 1], rows[rows["label"] == 0]
    return pd.concat(
        [others, jokes.sample(round(len(others) * joke_fraction / (1 - joke_fraction)), random_state=0)]
    )


def main() -> None:
    table = compose_config("dataset=semeval").dataset.load().table_with_duplicates
    for joke_fraction in (0.1, 0.25):
        with TemporaryDirectory() as directory:
            path = Path(directory, f"semeval_{joke_fraction}.parquet")
            pd.concat(subsample_jokes(rows, joke_fraction) for _, rows in table.groupby("split")).to_parquet(
                path
            )
            options = ["dataset=file", f"dataset.path={path}", "benchmark=none", "report.brief=true"]
            subprocess.run([sys.executable, ROOT / "run.py", *options, *sys.argv[1:]], check=True)


if __name__ == "__main__":
    main()
