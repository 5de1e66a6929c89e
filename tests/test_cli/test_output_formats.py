"""`predict` converts every input format to every output format."""

import json
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from python_calamine import CalamineWorkbook
from word_list_runs import fit_detector

from thinc_humor.cli.main import main

JOKE, NON_JOKE = "The walrus counted all the chairs.", "The clerk painted, all day, the boxes."
TABLE = pd.DataFrame({"text": [JOKE, NON_JOKE], "author": ["Zoë", "a, b"]})


def read_workbook(path):
    with CalamineWorkbook.from_path(path) as workbook:
        header, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    return pd.DataFrame(rows, columns=header)


WRITERS = {
    "csv": partial(TABLE.to_csv, index=False),
    "tsv": partial(TABLE.to_csv, index=False, sep="\t"),
    "xlsx": partial(TABLE.to_excel, index=False, engine="xlsxwriter"),
    "parquet": TABLE.to_parquet,
    "json": partial(TABLE.to_json, orient="records"),
    "jsonl": partial(TABLE.to_json, orient="records", lines=True),
    "txt": lambda path: Path(path).write_text(f"{JOKE}\n{NON_JOKE}\n"),
}
READERS = {
    "csv": pd.read_csv,
    "tsv": partial(pd.read_csv, sep="\t"),
    "xlsx": read_workbook,
    "parquet": pd.read_parquet,
    "json": pd.read_json,
    "jsonl": partial(pd.read_json, lines=True),
    "ndjson": partial(pd.read_json, lines=True),
}


@pytest.fixture
def run_predict(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    fit_detector().save("saved")

    def run_command(*arguments):
        main(["predict", "--model", "saved", *arguments])
        return capfd.readouterr().out

    return run_command


@pytest.mark.parametrize("input_format", WRITERS)
def test_every_input_format_converts_to_every_output_format(run_predict, input_format):
    WRITERS[input_format](f"in.{input_format}")
    expected = TABLE[["text"]] if input_format == "txt" else TABLE
    for output_format, read_table in READERS.items():
        run_predict(f"in.{input_format}", "-o", f"out.{output_format}")
        output = read_table(f"out.{output_format}")
        assert list(output) == [*expected, "probability", "is_joke"]
        assert output[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()
        assert output["is_joke"].tolist() == [1, 0]


def test_csv_becomes_json_on_standard_output_without_losing_a_cell(run_predict):
    Path("in.csv").write_text(f",text,id\n0,{JOKE},007\n1,one,two,three\n")
    scored, unscored = json.loads(run_predict("in.csv", "--format", "json"))
    assert scored.pop("probability") > 0.5
    assert scored == {"1": "0", "text": JOKE, "id": "007", "is_joke": True}
    assert list(unscored.values()) == ["1", "one", "two", "three", None, None]


def test_parquet_values_become_standard_json(run_predict):
    values = {"day": date(2020, 1, 2), "price": Decimal("1.10"), "votes": [1.0, float("nan")], "id": 2**62}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([{"text": JOKE, **values}]), "in.parquet")
    row = json.loads(run_predict("in.parquet", "--format", "jsonl"))
    assert [row[key] for key in values] == ["2020-01-02", "1.10", [1.0, None], 2**62]


@pytest.mark.parametrize("output_format", ["csv", "xlsx", "parquet"])
def test_uneven_json_objects_become_one_table(run_predict, output_format):
    objects = [
        {"text": JOKE, "meta": {}, "id": 2**62 + 1, "tags": ["é", 1]},
        {"text": NON_JOKE, "meta": {}, "id": 2**62 + 2, "late": "half \ud83d"},
    ]
    Path("in.json").write_text(json.dumps(objects))
    run_predict("in.json", "-o", f"out.{output_format}")
    output = READERS[output_format](f"out.{output_format}")
    assert list(output) == ["text", "meta", "id", "tags", "late", "probability", "is_joke"]
    assert list(map(int, output["id"])) == [2**62 + 1, 2**62 + 2]
    assert (output["meta"][0], output["tags"][0], output["late"][1]) == ("{}", '["é", 1]', "half \\ud83d")


@pytest.mark.parametrize(
    ("content", "arguments", "expected"),
    [
        (f"text,n,n\n{JOKE},1,2\n", ["-o", "out.json"], "two columns named 'n'"),
        (json.dumps({"text": JOKE, "is_joke": 1}), ["-o", "out.csv"], "already has a column 'is_joke'"),
        (JOKE, ["-o", "out.csv", "--format", "json"], "contradicts the extension"),
        (JOKE, ["--format", "xlsx"], "Name an output file"),
        (JOKE, ["-o", "out.ods"], "The output formats are csv"),
    ],
)
def test_invalid_conversion_writes_nothing(run_predict, content, arguments, expected):
    Path("in.txt").write_text(content)
    with pytest.raises(SystemExit, match=expected):
        run_predict("in.txt", *arguments)
    assert not list(Path().glob("out.*"))
