"""`explain` and `predict`, as users call them."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest
from runs import JOKE, fit_toy_detector

from thinc_humor.cli.main import main

PROGRAM = Path(sys.executable).with_name("thinc-humor")
TOY_JOKE = "The walrus ate my mango, and now he looks at me differently."
NON_JOKE = "The library closes at six on Fridays, and opens at nine."


def parse_csv(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


@pytest.fixture
def predict(run_command, tmp_path):
    def predict_content(content, *options, name="in.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return run_command("predict", tmp_path / name, *options)

    return predict_content


@pytest.fixture(scope="module")
def expected():
    return pytest.approx(fit_toy_detector().predict_proba([TOY_JOKE, NON_JOKE])[:, 1].tolist())


@pytest.mark.model
def test_explain_prints_summary_reasons_and_optionally_logits(run_bundled_command, bundled_detector):
    explanation = bundled_detector.explain(JOKE)
    output, detailed_output = (
        " ".join(run_bundled_command("explain", JOKE, *options).out.split())
        for options in ([], ["--details"])
    )
    assert (
        f"{explanation.summary} The probability of a joke is {explanation.probability:.2f} (voice" in output
    )
    assert all(reason.sentence in output and reason.hypothesis in output for reason in explanation.reasons)
    theory = explanation.checks["twist"].groups["relief"]
    row = f"relief {theory.logit:+.2f} {theory.weight:.3f} {theory.weight * theory.logit:+.2f}"
    assert row in detailed_output and row not in output
    assert json.loads(run_bundled_command("explain", JOKE, "--json").out) == explanation.to_dict()


def test_explain_compares_two_texts(run_command):
    explanation = fit_toy_detector().explain(NON_JOKE, against=TOY_JOKE)
    arguments = ["explain", NON_JOKE, "--against", TOY_JOKE]
    output = " ".join(run_command(*arguments).out.split())
    contrast = explanation.against
    assert all(
        summary in output for summary in (explanation.summary, contrast.other.summary, contrast.summary)
    )
    assert contrast.reasons[0].sentence in output
    assert json.loads(run_command(*arguments, "--json").out) == explanation.to_dict()


def test_explain_prints_markup_literally_and_replaces_control_characters(run_command):
    output = run_command("explain", "I said [red]stop[/red] :smile: and \x1b[2J left [/x]").out
    assert "I said [red]stop[/red] :smile: and \ufffd[2J left [/x]" in output


def test_model_option_accepts_run_id_run_directory_and_model_directory(toy_run, capfd):
    outputs = set()
    for model in (toy_run.results["run_id"], toy_run.directory, toy_run.directory / "model"):
        capfd.readouterr()
        main(["explain", TOY_JOKE, "--json", "--model", str(model)])
        outputs.add(capfd.readouterr().out)
    [output] = outputs
    assert json.loads(output)["theories"]["relief"]["weight"] == toy_run.scores["weight/relief"]
    for model, message in {"0" * 32: "No detector of the run", "nowhere": "No detector.json"}.items():
        with pytest.raises(SystemExit, match=message):
            main(["explain", TOY_JOKE, "--model", model])


@pytest.mark.parametrize(
    ("content", "delimiter"),
    [
        (f'id,text\n007,"{TOY_JOKE}"\nNA,"{NON_JOKE}"\n', ","),
        (f'\ufeffid,text\r\n007,"{TOY_JOKE}"\r\nNA,"{NON_JOKE}"', ","),
        (f"id; Text \n007;{TOY_JOKE}\nNA;{NON_JOKE}\n", ";"),
        (f"id\ttext\r007\t{TOY_JOKE}\rNA\t{NON_JOKE}\r", "\t"),
        (f'My jokes,\n,\nid,text\n007,"{TOY_JOKE}",\nNA,"{NON_JOKE}"\n', ","),
    ],
    ids=["clean", "bom-crlf", "semicolons", "tabs-cr", "title"],
)
def test_predict_detects_delimiter_line_ending_and_title(predict, expected, content, delimiter):
    header, *rows = parse_csv(predict(content).out, delimiter)
    assert header[2:] == ["probability", "is_joke"]
    assert [row[:2] for row in rows] == [["007", TOY_JOKE], ["NA", NON_JOKE]]
    assert [float(row[2]) for row in rows] == expected
    assert [row[3] for row in rows] == [
        str(int(float(row[2]) >= fit_toy_detector().model_.threshold)) for row in rows
    ]


def test_invalid_row_does_not_affect_other_rows(predict, expected, monkeypatch):
    monkeypatch.setattr("thinc_humor.runtime.parallel.CHUNK_TEXTS", 3)
    lines = ["n,text", f'1,"{TOY_JOKE}"', "2,", '3,A 12" quote inside a text', "4,one, two, three", "5", ""]
    lines += ["7,😂😂", '8,"Two lines\nof one text"', f'9,"{NON_JOKE}"']
    captured = predict("\n".join(lines))
    rows = parse_csv(captured.out)[1:]
    assert [row[0] for row in rows] == ["1", "2", "3", "4", "5", "", "7", "8", "9"]
    assert [row[0] for row in rows if row[2]] == ["1", "3", "8", "9"]
    assert [float(rows[0][2]), float(rows[-1][2])] == expected
    assert rows[3] == ["4", "one", "", "", " two", " three"]
    assert [line.split(":")[0] for line in captured.err.splitlines()] == [
        f"Line {n}" for n in (3, 5, 6, 7, 8)
    ]


@pytest.mark.parametrize(
    ("encoding", "line"), [("cp1252", 3), ("mac_roman", 3), ("utf-16", 1), ("utf-16-be", 1)]
)
def test_wrong_encoding_error_names_line(predict, encoding, line):
    content = "text\r\nThe shop is shut today.\r\nThe café is shut today.\r\n".encode(encoding)
    with pytest.raises(SystemExit, match=f"Line {line} of .* is not text in utf-8. Set --encoding"):
        predict(content)
    rows = parse_csv(predict(content, "--encoding", encoding).out)
    assert [row[0] for row in rows if row[1]][2] == "The café is shut today."


UNQUOTED_TEXTS = [
    "The shop opens at nine.",
    "Text, call, or write to the llama.",
    "It sells a mango; text; or wait.",
]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "\n".join(["text", *UNQUOTED_TEXTS]), []),
        ("a.txt", "\n".join(['"Text"', *UNQUOTED_TEXTS]), []),
        ("a.csv", "\n".join(["Jokes", "", "text", *UNQUOTED_TEXTS]), ["--delimiter", "none"]),
        ("a.txt", "\n".join(UNQUOTED_TEXTS), []),
        ("a.csv", "\n".join(f'"{text}"' for text in UNQUOTED_TEXTS), ["--no-header"]),
        ("a.tsv", "\n".join(f"{text}\t1" for text in UNQUOTED_TEXTS), ["--no-header"]),
        ("a.txt", "\n".join(f"__label__0 {text}" for text in UNQUOTED_TEXTS), []),
        (
            "a.csv",
            "\n".join(["text" + ",embedding" * 2000, *(f'"{t}"' + ",0" * 2000 for t in UNQUOTED_TEXTS)]),
            [],
        ),
    ],
    ids=["typed", "quoted header", "title", "lines", "no header", "tabs", "fastText", "wide"],
)
def test_predict_scores_every_line_of_single_column_files(predict, name, content, options):
    _, *rows = parse_csv(predict(content, *options, name=name).out, "\t" if name == "a.tsv" else ",")
    assert [row[0] for row in rows] == UNQUOTED_TEXTS
    assert [float(row[-2]) for row in rows] == pytest.approx(
        fit_toy_detector().predict_proba(UNQUOTED_TEXTS)[:, 1]
    )


def test_first_line_containing_word_text_is_not_header(predict):
    assert [row[0] for row in parse_csv(predict("\n".join(UNQUOTED_TEXTS[1:]), name="a.txt").out)] == [
        "text",
        *UNQUOTED_TEXTS[1:],
    ]


def test_error_for_nested_json_suggests_working_path(predict, expected):
    content = json.dumps([{"id": 1, "data": {"text": text}} for text in (TOY_JOKE, NON_JOKE)])
    with pytest.raises(SystemExit, match=r"Set --text data\.text\."):
        predict(content, name="a.json")
    lines = predict(content, "--text", "data.text", name="a.json").out.splitlines()
    assert [json.loads(line)["probability"] for line in lines] == expected


@pytest.mark.parametrize("content", ["text\n", "text\nHi\n"])
def test_predict_fails_if_no_row_is_scored(predict, content):
    with pytest.raises(SystemExit, match=r"No row of .* has a text that the detector can score"):
        predict(content)


def test_predict_fails_if_no_text_is_english(run_bundled_command, tmp_path):
    (tmp_path / "in.csv").write_text("text\nWo ist der Bahnhof? Gleich um die Ecke.")
    with pytest.raises(SystemExit, match=r"No row of .* has a text that the detector can score"):
        run_bundled_command("predict", tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("input_format", "output_format"),
    [("csv", "csv"), ("csv", "xlsx"), ("csv", "parquet"), ("jsonl", "json")],
)
def test_error_after_first_rows_preserves_existing_output(
    predict, tmp_path, monkeypatch, input_format, output_format
):
    monkeypatch.setattr("thinc_humor.runtime.parallel.CHUNK_TEXTS", 1)
    monkeypatch.setattr("thinc_humor.datasets.table_reader.rows.SAMPLE_ROW_COUNT", 1)
    (out := tmp_path / f"out.{output_format}").write_text("earlier")
    start = {"csv": f'text\n"{TOY_JOKE}"\n', "jsonl": json.dumps({"text": TOY_JOKE}) + "\n"}[input_format]
    with pytest.raises(SystemExit, match="is not text in utf-8"):
        predict(start.encode() + b"caf\xe9\n", "-o", out, name=f"in.{input_format}")
    assert out.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {out.name, f"in.{input_format}"}


def test_predict_escapes_formulas_but_not_numbers(predict):
    header, row = parse_csv(predict("text,=a,n\n=1+1 is what I told the teacher,@x,-1.5\n").out)
    assert (header[1], row[:3]) == ("'=a", ["'=1+1 is what I told the teacher", "'@x", "-1.5"])


def test_json_lines_keep_their_values(predict, expected):
    objects = [{"joke": TOY_JOKE, "tags": [1, None]}, {"joke": 7}, {"other": 1}, {"joke": NON_JOKE}]
    captured = predict("\n".join([*map(json.dumps, objects), "{broken"]), "--text", "joke", name="in.jsonl")
    rows = list(map(json.loads, captured.out.splitlines()))
    assert [rows[0]["probability"], rows[3]["probability"]] == expected
    assert all(
        row.items() >= values.items()
        for row, values in zip(rows, [*objects, {"line": "{broken"}], strict=True)
    )
    assert [row["is_joke"] is None for row in rows] == [False, True, True, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,Joke\n1,a\n", "No column 'text'.*id, Joke.*--text"),
        ("joke,label\nA joke,1\nYou can call; text; or write,1\nA fact,0\n", "It has: joke, label"),
        ('joke,label\n"Knock knock.\nWell, well, well, who is there?",1\n', "It has: joke, label"),
        ("joke\tlabel\nA joke\t1\ntext\t0\n", "It has: joke, label"),
        ("joke\nA joke\ntext\nA fact\n", "It has: joke"),
        (
            "My cat was here.\t1\nMy dog was not.\t0\n",
            "looks like data. If it has no header, set --no-header",
        ),
        ("text,text\na,b\n", "2 columns named"),
        ("text,probability\na,b\n", "already has a column 'probability'"),
        ("text\na\n".encode("utf-16"), "--encoding"),
    ],
)
def test_ambiguous_file_is_rejected_before_writing(predict, tmp_path, content, message):
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(SystemExit, match=message):
        predict(content, "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_predict_rejects_input_as_output(predict, tmp_path):
    with pytest.raises(SystemExit, match="is the input too"):
        predict("text\nkeep me\n", "-o", tmp_path / "in.csv")
    assert (tmp_path / "in.csv").read_text() == "text\nkeep me\n"


@pytest.mark.model
@pytest.mark.process
def test_installed_command_reads_lines_from_standard_input(bundled_detector):
    command = [PROGRAM, "predict", "-", "--precision", "fp32"]
    process = subprocess.run(
        command, input=f"{JOKE}\n{NON_JOKE}\n", capture_output=True, text=True, check=True
    )
    header, *rows = parse_csv(process.stdout)
    assert (header, [row[0] for row in rows]) == (["text", "probability", "is_joke"], [JOKE, NON_JOKE])
    expected = bundled_detector.predict_proba([JOKE, NON_JOKE])[:, 1]
    assert [float(row[1]) for row in rows] == pytest.approx(expected, abs=0.01)
