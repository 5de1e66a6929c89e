"""`run` and `predict` on user-supplied files."""

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from runs import JOKE, fit_toy_detector, make_toy_table, run_in_process

from thinc_humor.cli.main import main
from thinc_humor.datasets.splits import Splits


def write_workbook(path, table):
    """Write `table` below a title and beside an empty column."""
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        table.to_excel(writer, sheet_name="jokes", index=False, startrow=2, startcol=1)
        writer.sheets["jokes"].write(0, 0, "My jokes")


@pytest.fixture(scope="module")
def predict_file(tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("detector") / "model"
    fit_toy_detector().save(model_directory)

    def run_predict(input_path, output_path):
        main(["predict", str(input_path), "-o", str(output_path), "--model", str(model_directory)])

    return run_predict


def test_run_on_a_workbook_reports_duplicates_across_splits(tmp_path, monkeypatch, capsys, toy_arguments):
    table = make_toy_table().drop_duplicates("text")
    duplicate = Splits(table).train.head(1).assign(split="test", text=lambda rows: rows["text"].str.upper())
    monkeypatch.chdir(tmp_path)
    write_workbook("Witze (ü).xlsx", pd.concat([table, duplicate]).rename(columns={"text": "The joke"}))
    arguments = [argument for argument in toy_arguments if argument != "dataset=toy"]
    arguments += ["dataset=file", "dataset.path=Witze (ü).xlsx", "dataset.text=the joke"]
    run = run_in_process(tmp_path / "out", *arguments, "+ablation=only_relief")
    assert run.results["name"] == "Witze (ü)/only_relief"
    assert run.scores["duplicates/test"] == 1
    assert len(run.predictions) == (table["split"] != "train").sum() + 1
    duplicates = pd.read_csv(run.directory / "duplicates.csv")
    assert duplicates["text"].str.upper().tolist() == [duplicate["text"].item()] * 2
    assert "overlap a later split" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:The default load_merged_cells:DeprecationWarning:pandas")
@pytest.mark.parametrize(
    ("input_format", "output_format"),
    [("xlsx", "xlsx"), ("parquet", "parquet"), ("xlsx", "parquet"), ("json", "json")],
)
def test_predict_keeps_every_cell_across_formats(predict_file, tmp_path, input_format, output_format):
    table = pd.DataFrame({"n": [7, 8, 9], "Text": [JOKE, "NA", "{=1+1 is what I told the teacher}"]})
    input_path, output_path = tmp_path / f"in.{input_format}", tmp_path / f"out.{output_format}"
    if input_format == "xlsx":
        table = table[:2]  # pandas writes the last text as an array formula.
        write_workbook(input_path, table)
    else:
        getattr(table, f"to_{input_format}")(input_path)
    predict_file(input_path, output_path)
    if output_format == "xlsx":
        output = pd.read_excel(output_path, engine="calamine", keep_default_na=False)
    else:
        output = getattr(pd, f"read_{output_format}")(output_path)
    assert output[["n", "Text"]].values.tolist() == table.values.tolist()
    assert output["probability"][0] == pytest.approx(fit_toy_detector().predict_proba([JOKE])[0, 1], abs=0.01)


def test_predict_writes_no_text_as_a_workbook_formula(predict_file, tmp_path):
    (tmp_path / "in.csv").write_text("text\n=1+1 said the teacher\n{=1+1}\n")
    predict_file(tmp_path / "in.csv", tmp_path / "out.xlsx")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [row[0] for row in sheet.to_python()] == ["text", "=1+1 said the teacher", "{=1+1}"]


def test_text_over_the_length_limit_stops_a_run_before_a_model_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr("thinc_humor.tools.backends.readout.Readout", None)
    table = pd.DataFrame({"text": ["ha " * 40_000, *map(str, range(59))], "label": [0, 1] * 30})
    table.to_csv(tmp_path / "a.csv")
    with pytest.raises(SystemExit, match=r"a.csv:1 has 119,999 characters, and the limit is 100,000"):
        run_in_process(tmp_path / "out", "dataset=file", f"dataset.path={tmp_path}/a.csv")
