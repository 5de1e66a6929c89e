"""Resolution of the flat `dataset.*` settings into typed parts."""

from dataclasses import fields
from typing import get_args

import pytest

from thinc_humor.datasets import spec
from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import DatasetFile
from thinc_humor.datasets.table_reader.source import FileOptions
from thinc_humor.runtime.errors import InputError

PAIR = ["a", "b"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, spec.ClassLabels(["label"], [], [])),
        ({"header": False}, spec.ClassLabels(["2"], [], [])),
        ({"score": ""}, spec.ClassLabels(["label"], [], [])),
        ({"label": None}, spec.Unlabeled()),
        ({"any_of": ["pun"]}, spec.TagLabels(["label"], ["pun"], [])),
        ({"ranges": [[1, 2], [4, 5]]}, spec.RangeLabels(["label"], [[1, 2], [4, 5]], None, [])),
        ({"score": 3, "decimal": "comma"}, spec.ScoreLabels(["3"], "comma", [])),
        ({"rating": PAIR, "score": "votes"}, spec.RatingLabels(PAIR, ["votes"], None, [])),
        ({"pair": PAIR}, spec.PairLabels(PAIR)),
        ({"pair": PAIR, "winner": "won", "ignore": ["?"]}, spec.WinnerLabels(PAIR, ["won"], [], ["?"])),
    ],
)
def test_label_settings_resolve_to_one_scheme(settings, expected):
    assert DatasetConfig(path="a.csv", **settings).resolve_spec().labels == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"delimiter": "tab"}, FileOptions(delimiter="tab")),
        ({"options": {"sep": ";"}}, spec.CsvFormat("table", {"sep": ";"})),
        ({"format": "rjokes"}, spec.CorpusFormat("rjokes")),
    ],
)
def test_format_settings_resolve_to_one_file_format(settings, expected):
    assert DatasetConfig(path="a.csv", **settings).resolve_spec().file_format == expected


def test_path_replaces_declared_files():
    settings = {"folder": "toy", "files": [DatasetFile("a.csv", sha256="0")]}
    assert DatasetConfig(**settings).is_published
    overridden = DatasetConfig(**settings, path="b.csv")
    assert overridden.resolve_spec().location == spec.LocalPaths({"train": "b.csv"}, infers_splits=True)
    assert not overridden.is_published


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pair": PAIR, "ignore": ["?"]}, "ignore has no effect with dataset.pair"),
        ({"pair": PAIR, "winner": "won", "score": "votes"}, "score has no effect with dataset.winner"),
        ({"rating": "stars", "classes": PAIR}, "classes has no effect with dataset.rating"),
        ({"score": "votes", "any_of": PAIR}, "any_of has no effect with dataset.score"),
        ({"label": None, "classes": PAIR}, "classes has no effect without dataset.label"),
        ({"any_of": PAIR, "ranges": [[1, 2]]}, "ranges has no effect with dataset.any_of"),
        ({"ranges": [[1, 2]], "classes": PAIR}, "classes has no effect with dataset.ranges"),
        ({"decimal": "comma"}, "decimal has no effect without a column of numbers"),
        ({"options": {"sep": ";"}, "header": False}, "header has no effect with dataset.options"),
        ({"format": "comve", "sheet": "a"}, "sheet has no effect in the format comve"),
        ({"format": "lines", "options": {"sep": ";"}}, "options has no effect in the format lines"),
        ({"folder": "toy"}, "folder has no effect without dataset.files"),
        ({"train": "b.csv"}, "Set either dataset.path"),
        ({"path": None, "test": "b.csv"}, "Set either dataset.path"),
        ({"winner": "won"}, "winner needs the columns of the two texts"),
        ({"pair": PAIR, "winner": "won", "classes": ["a"]}, "classes has two values"),
        ({"pair": PAIR, "rating": "stars"}, "rating rates one text"),
        ({"pair": ["a"]}, "pair must name two columns"),
        ({"ranges": [1, 2]}, r"ranges must be pairs of numbers.* not \[1, 2\]"),
        ({"ranges": [["low", "high"]]}, "ranges must be pairs of numbers"),
        ({"rating": "stars", "decimal": "dot"}, "Unknown dataset.decimal 'dot'"),
        ({"dev_weight": 0}, "must be above 0"),
        ({"limit": 0}, "limit must be at least 1"),
        ({"seed": -1}, "seed must be at least 0"),
    ],
)
def test_invalid_or_unused_setting_is_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        DatasetConfig(**{"path": "a.csv"} | settings)


def test_every_setting_that_affects_the_table_is_a_field_of_a_part():
    part_types = [spec.DeclaredFiles, spec.CsvFormat, FileOptions, spec.Selection, spec.Sampling]
    part_types += [*get_args(spec.NumericLabels.__value__), spec.TagLabels, spec.WinnerLabels]
    part_keys = {field.name for part_type in part_types for field in fields(part_type)}
    other_keys = {field.name for field in fields(DatasetConfig)} - part_keys
    assert other_keys == {"name", "licence", "credit", "posts", "path", "train", "dev", "test"}
