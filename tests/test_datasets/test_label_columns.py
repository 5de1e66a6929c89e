"""Ratings, classes, winners, contexts and groups, as spreadsheets save them."""

import io

import numpy as np
import pandas as pd
import pytest

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS
from thinc_humor.datasets.loading import read_dataset
from thinc_humor.datasets.splits import build_fold_tables
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import MulticlassTarget

RATINGS = pd.DataFrame({"text": ["One.", "Two.", "Three.", "Four."], "stars": [2.5, None, 4, -0.25]})


def serialize_table(table, file_format):
    getattr(table, f"to_{file_format}")(file := io.BytesIO(), index=False)
    return file.getvalue()


def get_excluded_counts(dataset):
    return read_dataset(dataset.resolve_spec()).excluded_counts


@pytest.fixture
def write_dataset(tmp_path):
    def write_file(content, name="a.csv", **settings):
        if isinstance(content, dict):
            count = len(next(iter(content.values())))
            texts = {side: [f"The {side} number {n}." for n in range(count)] for side in ("text", "zother")}
            content = pd.DataFrame(texts | content).to_csv(index=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return DatasetConfig(path=str(tmp_path / name), **settings)

    return write_file


FILE_CONTENTS = {
    "plain.csv": RATINGS.to_csv(index=False),
    "german.csv": RATINGS.to_csv(index=False, sep=";", decimal=","),
    "quoted.csv": RATINGS.to_csv(index=False, decimal=","),
    "padded.tsv": RATINGS.to_csv(index=False, sep="\t", float_format=" %.2f ", na_rep="#DIV/0!"),
    "r.csv": RATINGS.to_csv(index=False, na_rep="NA", float_format="%.3E"),
    "typed.csv": "text,Stars\nOne.,'2.5\nTwo.,\u2013\nThree.,+4\nFour.,\u2212.25\n",
    "book.xlsx": serialize_table(RATINGS, "excel"),
    "mixed.xlsx": serialize_table(RATINGS.assign(stars=["2,5", "n/a", 4, "-0,25"]), "excel"),
    "table.parquet": serialize_table(RATINGS, "parquet"),
    "lines.jsonl": RATINGS.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_ratings_are_equal_in_every_file_format(write_dataset, name):
    dataset = write_dataset(FILE_CONTENTS[name], name, rating="stars")
    assert dataset.read_rows()[["text", "label"]].to_numpy().tolist() == [
        ["One.", 2.5],
        ["Three.", 4],
        ["Four.", -0.25],
    ]
    assert get_excluded_counts(dataset) == {"no_rating": 1}


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,250", "2,5"], None, [1.25, 2.5]),
        (["1,250", "0,125"], None, [1.25, 0.125]),
        (["1,250", "2.5"], None, [1250, 2.5]),
        (["1,250", "1,000,000"], None, [1250, 1e6]),
        (["1.250", "2,5", "1\u00a0000,5"], None, [1250, 2.5, 1000.5]),
        (["1.250", "3"], None, [1.25, 3]),
        (["1,250", "3"], "comma", [1.25, 3]),
        (["1,250", "3"], "point", [1250, 3]),
        (["3", "1,250"], None, "Line 3 .* '1,250', whose comma .* dataset.decimal=comma"),
        (["2.5", "2,5"], None, "Line 3 .* '2,5', and Line 2 .* '2.5'"),
        (["3", "4/5"], None, "Line 3 .* '4/5', which is not a number"),
        (["3", "inf"], None, "not a number"),
        (["", "NA"], None, "No row has a rating"),
    ],
)
def test_decimal_mark_is_inferred_from_the_column_or_rejected(write_dataset, cells, decimal, expected):
    dataset = write_dataset({"stars": cells}, rating="stars", decimal=decimal)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            dataset.read_rows()
    else:
        assert dataset.read_rows()["label"].tolist() == expected


def test_total_row_is_rejected(write_dataset):
    with pytest.raises(InputError, match=r"Line 6 .* 'Total'"):
        write_dataset(FILE_CONTENTS["plain.csv"] + "Total,6.25\n", rating="stars").read_rows()


def test_more_than_two_labels_give_a_multiclass_target(write_dataset):
    dataset = write_dataset({"label": ["Pun", "pun. ", "Pun", "Irony", "2.0", "2", "2", "Nap"]})
    assert dataset.target == MulticlassTarget(["2", "Irony", "Nap", "Pun"])
    assert dataset.read_rows()["label"].tolist() == [3, 3, 3, 1, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (range(8), "dataset.rating"),
        (["1,5", "2", "3"], "dataset.rating"),
        (["yes", "no", "yes", "mabye"], "Line 5 .* 'mabye'"),
        ([f"kind {n}" for n in range(31)], "the limit is 30 classes"),
        (["pun", "irony"] * 40 + ["farce"] * 3, "too few of 'farce'"),
    ],
)
def test_invalid_class_labels_are_rejected_with_their_cause(write_dataset, labels, message):
    dataset = write_dataset({"label": list(labels)})
    with pytest.raises(InputError, match=message):
        dataset.target.validate_labels(dataset.load().table, SPLITS)


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["A", "b ", "Tie"], {}),
        (["1.0", "2.0", "0.0"], {}),
        (["left", "RIGHT", ""], {}),
        (["text", "Zother", "both"], {}),
        (["Joke A", "Joke B", "N/A"], {}),
        (["The text number 0.", "The zother number 1.", "draw"], {}),
        (["1", "0", "tie"], {"classes": ["1", "0"]}),
        (["TRUE", "FALSE", "="], {"classes": ["yes", "no"]}),
    ],
)
def test_winner_notations_are_parsed_and_ties_are_counted(write_dataset, cells, settings):
    dataset = write_dataset({"won": cells}, pair=["text", "zother"], winner="won", **settings)
    assert dataset.read_rows().query("label == 1")["text"].tolist() == [
        "The text number 0.",
        "The zother number 1.",
    ]
    assert get_excluded_counts(dataset) == {"tie": 1}


def test_winner_suffix_overrides_position_but_a_column_number_does_not(write_dataset):
    named = write_dataset("joke_a,joke_b,won\nOne.,Two.,A\n", pair=["joke_b", "joke_a"], winner="won")
    numbered = write_dataset(
        "x,One.,Two.,1\nx,Two.,One.,2\n", "b.csv", pair=["2", "3"], winner=4, header=False
    )
    assert {
        *named.read_rows().query("label == 1")["text"],
        *numbered.read_rows().query("label == 1")["text"],
    } == {"One."}


@pytest.mark.parametrize(
    ("cells", "message"), [(["0", "1"], "either could name"), (["A", "C"], "Line 3 .* 'C'")]
)
def test_ambiguous_winner_is_rejected(write_dataset, cells, message):
    with pytest.raises(InputError, match=message):
        write_dataset({"won": cells}, pair=["text", "zother"], winner="won").read_rows()


@pytest.mark.parametrize("column", ["group", "context"])
@pytest.mark.parametrize("count", [6, 10, 60])
def test_group_or_context_stays_in_one_split_and_one_fold(write_dataset, column, count):
    keys = np.arange(600) % count
    cells = [f"Author {key}".upper() + " " if n % 7 else f"Author {key}" for n, key in enumerate(keys)]
    table = (
        write_dataset({"stars": np.arange(600) / 7, "who": cells}, rating="stars", **{column: "who"})
        .load()
        .table
    )
    folds = build_fold_tables(table.assign(extra=False), 3, seed=0)
    for splits in (rows["split"] for rows in (table, *folds)):
        assert splits.groupby(keys).nunique().max() == 1
        assert set(splits) == set(SPLITS)
    assert min(table["split"].groupby(keys).first().value_counts()) >= 2


def test_single_cluster_cannot_be_split(write_dataset):
    chain = {"text": [f"Joke {n}." for n in range(99)], "zother": [f"Joke {n + 1}." for n in range(99)]}
    with pytest.raises(InputError, match="the largest with 198 of 198"):
        write_dataset(chain | {"won": ["A"] * 99}, pair=["text", "zother"], winner="won").load()
