import json

import pandas as pd
import pytest
from runs import NEUTRAL_WORDS, TOY_WORDS, write_toy_project
from tiny_models import save_tiny_roberta


@pytest.fixture(scope="session")
def benchmark_overrides(tmp_path_factory):
    return ["benchmark=roberta", *save_tiny_roberta(tmp_path_factory.mktemp("roberta"))]


@pytest.fixture(scope="session")
def paired_arguments(tmp_path_factory):
    """Arguments of the toy project, with a second dataset `pairs` whose pairs differ in the last word."""
    directory = tmp_path_factory.mktemp("paired")
    arguments = write_toy_project(directory)
    rows = []
    for index in range(60):
        setup = f"On a sunny day, visitor {index} gave a green mango to the"
        neutral, animal = NEUTRAL_WORDS["animal"][index % 8], TOY_WORDS["animal"][index % 4]
        # Every fifth pair is reversed and every seventh is a tie, so that no rate is trivially 0 or 1.
        words = (animal, neutral) if index % 5 == 0 else (neutral, animal if index % 7 else "guest")
        rows.append([f"{setup} {word}." for word in words] + [("train", "dev", "test")[index % 3]])
    pd.DataFrame(rows, columns=["plain", "funny", "split"]).to_csv(directory / "pairs.csv", index=False)
    declaration = {"name": "pairs", "path": str(directory / "pairs.csv"), "pair": ["plain", "funny"]}
    (directory / "dataset/pairs.yaml").write_text(json.dumps(declaration))
    return [*arguments, "report.brief=true"]
