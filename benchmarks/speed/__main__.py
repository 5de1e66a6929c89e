"""Times every interface, and prints the table of docs/speed.md. It needs Linux or macOS, and the models.

    python benchmarks/speed                  # everything: over an hour on two cores
    python benchmarks/speed series predict   # some parts

The runs get an empty cache and MLflow store of their own.
"""

import argparse
import os
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from thinc_humor.cli.main import ENVIRONMENT
from thinc_humor.datasets.files import get_data_directory

PARTS = {
    "start": "commands",
    "explain": "commands",
    "serve": "commands",
    "predict": "commands",
    "corpus": "commands",
    "runs": "runs",
    "xl": "runs",
    "targets": "targets",
    "series": "peers",
    "training": "peers",
    "metrics": "peers",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parts = parser.parse_args().parts or list(PARTS)
    for unknown in set(parts) - set(PARTS):
        parser.error(f"{unknown} is not one of {', '.join(PARTS)}")
    os.environ.update(ENVIRONMENT, THINC_HUMOR_DATA=str(get_data_directory()))
    sys.path.insert(0, str(Path(__file__).resolve().parent))
    print("| Work | Input | Time | Peak memory | Note |\n| --- | --- | ---: | ---: | --- |", flush=True)
    for part in parts:
        with TemporaryDirectory() as directory, chdir(directory):
            os.environ.update(
                THINC_HUMOR_CACHE=f"{directory}/cache", MLFLOW_TRACKING_URI=f"sqlite:///{directory}/mlflow.db"
            )
            for row in getattr(import_module(PARTS[part]), f"benchmark_{part}")():
                print(row, flush=True)


if __name__ == "__main__":
    main()
