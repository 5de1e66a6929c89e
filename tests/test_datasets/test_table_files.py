"""Reading user-supplied files in every supported format."""

import io
import json
import logging
from pathlib import Path

import pandas as pd
import pytest
from dataset_configs import compose_dataset

from thinc_humor.datasets.config import DatasetConfig
from thinc_humor.datasets.files import SPLITS
from thinc_humor.harness.overrides import escape_override
from thinc_humor.harness.tracking import track_run
from thinc_humor.runtime.errors import InputError
from thinc_humor.targets.classification import BinaryTarget

TEXTS, LABELS = ["NA", "null", 'She said "café", twice;\nthen left.', "007"], [1, 0, 1, 0]
EXPECTED_TABLE = pd.DataFrame({"text": TEXTS, "label": LABELS})
CSV = EXPECTED_TABLE.to_csv(index=False)


def serialize_workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            book.sheets[name].write(0, 0, "My jokes")
    return file.getvalue()


def format_csv_with_labels(*labels):
    return EXPECTED_TABLE.assign(label=[*labels] * 2).to_csv(index=False)


@pytest.fixture
def read_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_and_read(content, name="a.csv", **settings):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return DatasetConfig(path=name, **settings).read_rows()

    return write_and_read


FILE_CONTENTS = {
    "clean.csv": CSV,
    "semicolons.csv": EXPECTED_TABLE.to_csv(index=False, sep=";"),
    "tabs.tsv": EXPECTED_TABLE.to_csv(index=False, sep="\t"),
    "bom-crlf.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "empty-rows.csv": CSV.replace("null", "\n,\n , \nnull") + ",\n\n",
    "title.csv": "Text,\nAs of May,\n\n" + CSV,
    "headers.csv": CSV.replace("text,label", " Text , LABEL"),
    "spaces.csv": CSV.replace("NA,1", " NA , 1").replace("é", "e\u0301"),
    "minus.csv": format_csv_with_labels(1, -1),
    "truths.csv": format_csv_with_labels(True, False),
    "words.csv": format_csv_with_labels("Yes", "NO"),
    "floats.csv": format_csv_with_labels("1,0", "0.00"),
    "exponents.csv": format_csv_with_labels("1E+00", "\uff10"),
    "padded.csv": CSV.replace("null", "null\0\0"),
    "lines.jsonl": EXPECTED_TABLE.to_json(orient="records", lines=True),
    "lines.json": EXPECTED_TABLE.to_json(orient="records", lines=True),
    "list.json": EXPECTED_TABLE.assign(label=EXPECTED_TABLE["label"] == 1).to_json(
        orient="records", indent=2
    ),
    "columns.json": EXPECTED_TABLE.to_json(),
    "wrapped.json": json.dumps({"version": 1, "data": EXPECTED_TABLE.to_dict("records")}),
    "a.parquet": EXPECTED_TABLE.astype({"label": float}).to_parquet(),
    "a.xlsx": serialize_workbook(notes=pd.DataFrame({"by": ["me"]}), jokes=EXPECTED_TABLE),
}


@pytest.mark.parametrize("name", FILE_CONTENTS)
def test_common_file_variants_give_the_same_table(read_file, name):
    table = read_file(FILE_CONTENTS[name], name)
    assert (table["text"].tolist(), table["label"].tolist()) == (TEXTS, LABELS)
    assert table["id"].tolist() == [f"{name}:{number}" for number in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("name", "content", "message", "settings"),
    [
        (
            "a.csv",
            CSV.replace("text", "Joke"),
            "No column 'text' in a.csv. It has: Joke, label. Set dataset.text",
            {"text": "joke"},
        ),
        (
            "a.csv",
            CSV.replace("label", "funny"),
            "No column 'label' in a.csv.*funny. Set dataset.label",
            {"label": "funny"},
        ),
        (
            "a.csv",
            format_csv_with_labels(2, 1),
            "Line 2 of a.csv has the label '2'.*dataset.classes",
            {"classes": ["1", "2"]},
        ),
        (
            "a.csv",
            format_csv_with_labels("Pun", "news"),
            "labels are: Pun, news.*dataset.classes",
            {"classes": ["news", "pun"]},
        ),
        (
            "a.csv",
            CSV + "more,-1\n",
            r"Line 7 of a.csv has the label -1.*dataset.ignore=\[-1\]",
            {"ignore": ["-1"]},
        ),
        (
            "a.csv",
            CSV + ",1\n",
            r"Line 7 of a.csv has no text.*dataset.where.text=\.\+",
            {"where": {"text": ".+"}},
        ),
        (
            "a.csv",
            CSV.encode("cp1252"),
            "Line 4 of a.csv is not text in utf-8. Set dataset.encoding",
            {"encoding": "cp1252"},
        ),
        ("a.csv", CSV.partition("\n")[2], "looks like data.*dataset.header=false", {"header": False}),
        (
            "a.tsv",
            EXPECTED_TABLE[["label", "text"]].to_csv(sep="\t", header=False),
            "dataset.header=false",
            {"header": False, "text": 3, "label": 2},
        ),
        ("a.csv", CSV.encode("utf-16"), "dataset.encoding", {"encoding": "utf-16"}),
        (
            "a.csv",
            EXPECTED_TABLE.assign(split="a").to_csv(),
            "Line 2 of a.csv has the split 'a'.*dataset.split",
            {"split": ""},
        ),
        (
            "a.xlsx",
            serialize_workbook(old=EXPECTED_TABLE[:2], new=EXPECTED_TABLE),
            "sheets old, new of a.xlsx.*dataset.sheet",
            {"sheet": "new"},
        ),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_ambiguous_file_error_names_the_setting_that_resolves_it(read_file, name, content, message, settings):
    with pytest.raises(InputError, match=message):
        read_file(content, name)
    assert read_file(content, name, **settings)[["text", "label"]].equals(EXPECTED_TABLE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nWell, no,1\n", "Line 2 of a.csv: The row has 3 cells"),
        ("a.csv", "text,label,Label\nx,1,0\n".replace(",label", ",LABEL"), "2 columns are named 'label'"),
        ("a.csv", "joke\nText; text;\n", "2 columns named 'text'.* set dataset.text"),
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "text,label\n", "a.csv has no rows"),
        (
            "a.jsonl",
            '{"text": "x", "label": 1}\n{"text": "y',
            "Line 2 of a.jsonl: Cannot read the line as JSON",
        ),
        ("a.jsonl", '{"text": ["x", "y"], "label": 1}', "Line 1 of a.jsonl: Its 'text' is not one text"),
        ("a.json", '[\n{"text": "x"},\n', "Cannot read a.json as JSON.*line 3"),
        (
            "a.json",
            '{"train": [{"text": "x"}], "test": [{"text": "y"}]}',
            "several lists of rows: train, test",
        ),
        ("a.jsonl", '{"text": "x", "label": [1, 0]}', "Line 1 of a.jsonl has several labels: 1, 0"),
        ("a.jsonl", r'{"text": "x", "label": ["x\ud83d"]}', "Line 1 of a.jsonl has the label 'x?"),
        (
            "a.jsonl",
            r'{"text": "x\ud83d", "label": 1}',
            "Line 1 of a.jsonl: Its text has an unpaired Unicode surrogate",
        ),
        ("a.jsonl", '{"text": "x", "label": []}', "No row has a label"),
        ("a.txt", "__label__1 __label__0 x", "Line 1 of a.txt has several labels"),
        ("a.json", "[" * 5000 + "]" * 5000, "more than 100 levels deep"),
        ("a.json", "[" * 500_000, "more than 100 levels deep"),
        ("a.jsonl", '{"a":' * 101 + "1" + "}" * 101, "more than 100 levels deep"),
        ("a.jsonl", '{"text": "x", "label": ' + "9" * 5000 + "}", "Line 1 of a.jsonl: Cannot read"),
        ("a.xlsx", CSV, "Cannot read a.xlsx as a workbook"),
        ("a.parquet", CSV, "Cannot read a.parquet as Parquet"),
    ],
    ids=lambda value: value[:30],
)
def test_malformed_file_error_names_the_location(read_file, name, content, message):
    with pytest.raises(InputError, match=message):
        read_file(content, name)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("text,label", "{},1"),
        ("text\tlabel", "{}\t1"),
        ("label;text", "yes;{}"),
        ("id|text|label", "7|{}|0"),
        ("text, label", "{}, no"),
        ("text", "{}"),
    ],
)
@pytest.mark.parametrize("last", ['He is 6 foot 2"', "No quote ends it", 'A "word" in quotes'])
def test_stray_quotes_are_rejected_unless_quotes_is_text(read_file, header, row, last):
    texts = ["First", '"Knock knock', *["In between"] * 6, last, "Last"]
    content, label = "\n".join([header, *map(row.format, texts)]), "label" if "label" in header else None
    with pytest.raises(InputError, match=r"Lines? 3 .*dataset.quotes=text"):
        read_file(content, label=label)
    assert read_file(content, label=label, quotes="text")["text"].tolist() == texts


def test_multiline_cell_is_one_text_unless_its_lines_look_like_rows(read_file):
    verses = ["Roses are red,\nviolets are blue", "Well, sir\nwho is there?", "It cost 1,000 pounds\nin all"]
    assert (
        read_file(pd.DataFrame({"text": verses, "label": 1}).to_csv(index=False))["text"].tolist() == verses
    )
    with pytest.raises(InputError, match=r"Lines 2 to 3 .*dataset.quotes=cells"):
        read_file('text,label\n"Score,0\nto me",1')
    assert read_file('text,label\n"Score,0\nto me",1', quotes="cells")["text"].tolist() == ["Score,0\nto me"]


def test_comma_in_every_headerless_line_is_ambiguous(read_file):
    with pytest.raises(InputError, match=r"dataset.delimiter=comma or dataset.delimiter=none"):
        read_file("Well, no\nYes, sir\n", header=False, label=None)
    assert read_file("Well, no\n", header=False, label=None, delimiter="none")["text"].tolist() == [
        "Well, no"
    ]


def make_label_studio_row(text, label):
    results = [{"result": [{"value": {"choices": [label]}}]}] * 2
    return {"data": {"text": text}, "annotations": results}


@pytest.mark.parametrize(
    ("make_row", "text", "label"),
    [
        (lambda text, label: {"text": text, "label": [label], "Comments": []}, "text", "label"),
        (make_label_studio_row, "data.text", "annotations.result.value.choices"),
        (make_label_studio_row, "Data.Text", "annotations.1.result.0.value.choices.0"),
        (lambda text, label: {"data.text": text, "answer": {"name": label}}, "data.text", "answer.name"),
    ],
)
def test_dotted_paths_select_nested_json_fields(read_file, make_row, text, label):
    rows = [make_row(cell, ["plain", "joke"][index]) for cell, index in zip(TEXTS, LABELS, strict=True)]
    table = read_file(json.dumps(rows), "a.json", text=text, label=label, classes=["plain", "joke"])
    assert table[["text", "label"]].equals(EXPECTED_TABLE)


@pytest.mark.parametrize("line", ["__label__{} {}", "__label__{}\t{}", "{1} __label__{0}"])
def test_fasttext_prefixes_are_labels(read_file, line):
    table = read_file("\r\n".join([line.format(1, "A joke, I think"), line.format(0, "A fact")]), "a.txt")
    assert table[["text", "label"]].values.tolist() == [["A joke, I think", 1], ["A fact", 0]]


def test_column_name_can_differ_between_splits(read_file):
    read_file(CSV.replace("text,label", "Tweet,funny"), text="tweet", label="funny")
    read_file(FILE_CONTENTS["lines.jsonl"], "b.jsonl")
    table = DatasetConfig(
        train="a.csv", test="b.jsonl", text=["tweet", "text"], label=["label", "funny"]
    ).read_rows()
    assert (table["text"].tolist(), table["label"].tolist()) == (TEXTS * 2, LABELS * 2)


def test_setup_column_is_prepended_and_must_exist(read_file):
    content = "opening,text,label\nKnock knock.,Who is there?,1\n"
    assert read_file(content, setup="opening")["text"].tolist() == ["Knock knock. Who is there?"]
    with pytest.raises(InputError, match=r"No column 'start'.*dataset.setup"):
        read_file(content, setup="start")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("clean.csv", {"sheet": "a"}),
        ("a.xlsx", {"encoding": "cp1252"}),
        ("a.parquet", {"header": False}),
        ("lines.jsonl", {"delimiter": "tab"}),
    ],
)
def test_option_for_another_file_format_is_rejected(read_file, name, settings):
    with pytest.raises(InputError, match=f"'{next(iter(settings))}' has no effect"):
        read_file(FILE_CONTENTS[name], name, **settings)


@pytest.mark.parametrize("is_multirun", [False, True])
@pytest.mark.parametrize(
    "name",
    ["[draft] jokes.csv", "jokes, final.csv", "'tis {it}.csv", "[1]", "a,b.csv", "1.10", "${seed} 5.csv"],
)
def test_path_override_is_taken_literally(read_file, name, is_multirun):
    read_file(CSV, name)
    dataset = compose_dataset("dataset=file", escape_override(f"dataset.path={name}", is_multirun))
    assert dataset.read_rows()["text"].tolist() == TEXTS


@pytest.mark.parametrize("name", ["Funny?", "Größe (1/0)", "2nd try", "is.it..fun", "смешно", "100%41"])
def test_where_override_accepts_any_column_name(read_file, cache, name):
    read_file(EXPECTED_TABLE.assign(**{name: ["a, b", "no", "no", "yes"]}).to_csv(index=False))
    override = escape_override(f"+dataset.where.{name}=a, b|yes", False)
    dataset = compose_dataset("dataset=file", "dataset.path=a.csv", override)
    assert dataset.read_rows()["text"].tolist() == ["NA", "007"]
    with track_run("keys", "keys", Path("out"), cache) as tracker:
        tracker.log_params({f"dataset.where.{name}": 1, f"dataset.where.{name}!": 2})
        assert sorted(tracker.client.get_run(tracker.run_id).data.params.values()) == ["1", "2"]


def test_excluded_rows_are_logged(read_file, caplog):
    with caplog.at_level(logging.INFO, "thinc_humor"):
        read_file("Title\n" + CSV + ",\nmore,?\nskip,1\n", ignore=["?"], where={"text": "(?!skip).*"})
    assert [message.split()[:3] for message in caplog.messages] == [
        ["The", "1", "lines"],
        ["a.csv", "has", "1"],
        ["1", "rows", "of"],
        ["1", "rows", "have"],
    ]


def test_splits_come_from_a_column_or_from_files(read_file):
    splits = read_file(EXPECTED_TABLE.assign(Split=["Train", "val", "TEST ", "train"]).to_csv())["split"]
    assert splits.tolist() == ["train", "dev", "test", "train"]
    read_file(FILE_CONTENTS["a.parquet"], "b.parquet")
    assert (
        DatasetConfig(train="a.csv", test="b.parquet").read_rows()["split"].tolist()
        == ["train"] * 4 + ["test"] * 4
    )
    with pytest.raises(InputError, match="given for two splits"):
        DatasetConfig(train="a.csv", test="a.csv").read_rows()


def test_single_class_and_too_few_rows_are_rejected(read_file):
    with pytest.raises(InputError, match="All 4 texts are jokes"):
        BinaryTarget().validate_labels(read_file(format_csv_with_labels(1, 1)), SPLITS)
    with pytest.raises(InputError, match="train split has 2 jokes and 2 other texts, and needs 10"):
        BinaryTarget().validate_labels(read_file(CSV), SPLITS)
