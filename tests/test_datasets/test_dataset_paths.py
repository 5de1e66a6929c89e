"""Directories and glob patterns as datasets, and files in formats that have no reader."""

from pathlib import Path

import pandas as pd
import pytest

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.table_reader.rows import open_rows
from thinc_humor.datasets.table_reader.source import TableSource
from thinc_humor.harness.identity import _extract_identity_cells
from thinc_humor.runtime.errors import InputError


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_parts(*names, **columns):
    """Write files below parts/, each with one row whose text is the file's name."""
    for name in names:
        path = Path("parts", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pd.DataFrame([{"text": name, "label": 1} | columns])
        if path.suffix == ".parquet":
            table.to_parquet(path)
        elif path.suffix == ".jsonl":
            table.to_json(path, orient="records", lines=True)
        else:
            table.to_csv(path, index=False)


@pytest.mark.parametrize("path", ["parts", "parts/", "./parts"])
def test_directory_is_its_data_files_in_sorted_order(path):
    data_names = ["a.parquet", "b.csv", "c.txt", "more/a.jsonl"]
    write_parts(*reversed(data_names))
    write_parts("README.md", "LICENSE", "load.py", ".b.csv", "~$b.xlsx", "b.csv~", ".git/d.csv", "_SUCCESS")
    Path("parts/link.csv").symlink_to("b.csv")
    dataset = DatasetConfig(path=path)
    assert dataset.read_rows()["text"].tolist() == data_names
    assert dataset.read_rows()["id"].tolist() == [f"parts/{name}:1" for name in data_names]
    assert dataset.name == "parts"


@pytest.mark.parametrize(
    "names",
    [
        ["train.csv", "dev.csv", "test.csv"],
        ["data/train-00000-of-00001.parquet", "data/validation-0.parquet", "data/test-0.parquet"],
        ["Training/a.csv", "Val/a.csv", "Test/a.csv"],
        ["contest2021_train.csv", "contest2021_dev_gold.csv", "contest2021_test.jsonl"],
    ],
)
def test_file_names_give_the_splits_unless_a_setting_does(names):
    write_parts(*names)
    splits = DatasetConfig(path="parts").read_rows().set_index("text")["split"]
    assert splits[names].tolist() == ["train", "dev", "test"]
    assert set(DatasetConfig(path="parts", split="").read_rows()["split"]) == {"train"}


def test_each_split_can_be_a_directory():
    write_parts("x/a.csv", "x/b.csv", "y/a.csv")
    assert DatasetConfig(train="parts/x", test="parts/y").read_rows()["split"].tolist() == [
        "train",
        "train",
        "test",
    ]
    with pytest.raises(InputError, match="given for two splits"):
        DatasetConfig(train="parts", test=str(Path("parts/y/a.csv").absolute())).read_rows()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["README.md"], "parts has no data files"),
        (["a.csv", "a.parquet"], "a.csv and a.parquet .* same rows"),
        (["all.csv", "train.csv", "test.csv"], "all.csv does not give exactly one.*dataset.train"),
        (["a.csv", "b.srt"], r"b.srt is in the SubRip format.*dataset.path=DIRECTORY/\*.csv"),
    ],
)
def test_ambiguous_directory_is_rejected(names, message):
    write_parts(*names)
    with pytest.raises(InputError, match=message):
        DatasetConfig(path="parts").read_rows()


def test_pattern_selects_files():
    write_parts("[1] a.csv", "[1] b.csv", "1 c.csv", "notes.srt")
    dataset = DatasetConfig(path="parts/[1]*.csv", by="file")
    assert (dataset.name, dataset.read_rows()["by"].tolist()) == (
        "parts",
        ["parts/[1] a.csv", "parts/[1] b.csv"],
    )


def test_pairs_with_the_same_id_in_two_files_stay_distinct():
    write_parts("a.csv", "b.csv", key=7, other="Other.")
    assert DatasetConfig(path="parts", id="key", pair=["text", "other"]).read_rows()["pair"].nunique() == 2


def test_identity_of_a_directory_follows_its_rows_and_not_its_name():
    write_parts("a.csv", "b.csv")
    original_cells = _extract_identity_cells(DatasetConfig(path="parts").read_rows())
    Path("parts").rename("moved")
    assert _extract_identity_cells(DatasetConfig(path="moved").read_rows()) == original_cells
    Path("moved/b.csv").unlink()
    assert _extract_identity_cells(DatasetConfig(path="moved").read_rows()) != original_cells


def test_directory_is_rejected_where_one_file_is_expected():
    write_parts("a.csv")
    with pytest.raises(InputError, match="parts is a directory"), open_rows(TableSource("parts")):
        pass


UNSUPPORTED_FILES = [
    ("ARFF", "a.arff", "@relation 'test rows'\n@attribute text string\n@data\n'One.'\n"),
    ("ARFF", "a.ARFF", "% Jokes\n%\n\n@RELATION jokes\n\n% Columns\n@ATTRIBUTE text STRING\n@DATA\n"),
    ("SubRip", "a.srt", "1\n00:00:01,000 --> 00:00:03,000\nOne.\n"),
    ("SubRip", "a.en.srt", "\ufeff\r\n1\r\n0:00:01.000-->0:00:03.000\r\nOne.\r\n"),
    ("WebVTT", "a.vtt", "WEBVTT\n\n00:01.000 --> 00:03.000\nOne.\n"),
    ("SubStation Alpha", "a.ass", "[Script Info]\nTitle: One\n"),
    ("SubViewer", "a.sbv", "0:00:01.000,0:00:03.000\nOne.\n"),
    ("MicroDVD", "a.sub", "{25}{75}One.\n"),
    ("LRC", "a.lrc", "[ti:One]\n[00:01.00]One.\n"),
    ("TTML", "a.ttml", '<?xml version="1.0"?>\n<tt xml:lang="en">\n'),
    ("XML", "a.xml", '<?xml version="1.0"?>\n<jokes>\n'),
    ("HTML", "a.html", "<!DOCTYPE html>\n<p>One.</p>\n"),
    ("RTF", "a.rtf", "{\\rtf1\\ansi One.}\n"),
    ("CoNLL", "a.conllu", "# sent_id = 1\n# text = One.\n"),
]


@pytest.mark.parametrize(("format_name", "name", "content"), UNSUPPORTED_FILES, ids=lambda value: value[:8])
@pytest.mark.parametrize("new_name", [None, "renamed.txt"])
def test_unsupported_format_is_named_under_any_file_name(format_name, name, content, new_name):
    path = new_name or name
    Path(path).write_bytes(content.encode())
    message = f"{path} is in the {format_name} format"
    with pytest.raises(InputError, match=message):
        DatasetConfig(path=path).read_rows()
    with pytest.raises(InputError, match=message), open_rows(TableSource(path)):
        pass


@pytest.mark.parametrize(
    "line", ["@relation is my handle", "<html> walks into a bar.", "12:30 --> lunch", "1", "[Laughs] Hi."]
)
def test_texts_that_resemble_markup_are_read(line):
    Path("a.txt").write_text(f"{line}\nTwo.\n")
    with open_rows(TableSource("a.txt")) as table:
        assert [row.text for row in table.rows] == [line, "Two."]
