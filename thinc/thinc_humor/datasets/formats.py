"""Readers for the file layouts of published corpora, registered under the values of `dataset.format`."""

import gzip
import math
import re
import string
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from pandas.errors import ParserWarning

from thinc_humor.datasets.files import DatasetFile, open_text
from thinc_humor.datasets.posts import remove_markup
from thinc_humor.runtime.errors import InputError
from thinc_humor.runtime.formats import parse_json

type FilesByPath = Mapping[Path, DatasetFile]
type FileTables = Iterator[tuple[DatasetFile, pd.DataFrame]]
"""Tables of strings, with the file that their rows come from."""


def read_table(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read `files` with the `pandas.read_csv` arguments `options`. "NA" and "null" stay strings."""
    for path, file in files.items():
        try:
            # pandas only warns when it drops the fields of rows that are longer than the header.
            with warnings.catch_warnings(action="error", category=ParserWarning):
                table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col=False, **options)
        except (ValueError, ParserWarning) as error:
            raise InputError(f"Cannot read {path}: {error} Fix the file, or set dataset.options.") from error
        yield file, table


def read_lines(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read `files` that have one column of one split each, with one row per line, as in TweetEval."""
    for split, last_file in {file.split: file for file in files.values()}.items():
        columns = {file.column: _read_lines(path) for path, file in files.items() if file.split == split}
        yield last_file, pd.DataFrame(columns)


def read_conllu(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read CoNLL-U `files` as a sentence's `text` and `words`: pairs of form and universal part of speech."""
    for path, file in files.items():
        sentences: list[tuple[str, list[tuple[str, str]]]] = []
        for line in _read_lines(path):
            if line.startswith("# text = "):
                sentences.append((line.removeprefix("# text = "), []))
            elif (fields := line.split("\t"))[0].isdigit():
                sentences[-1][1].append((fields[1], fields[3]))
        yield file, pd.DataFrame(sentences, columns=["text", "words"])


def read_comve(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read ComVE's `files` of sentence pairs and of labels as the columns `sense` and `nonsense`."""
    label_paths = {file.split: path for path, file in files.items() if file.column == "label"}
    text_files = {path: file for path, file in files.items() if file.column == "text"}
    for file, table in read_table(text_files, options):
        labels_by_id = dict(line.strip().split(",") for line in _read_lines(label_paths[file.split]))
        is_first_nonsense = table["id"].map(labels_by_id) == "0"
        first, second = table["sent0"], table["sent1"]
        table["sense"] = second.where(is_first_nonsense, first)
        table["nonsense"] = first.where(is_first_nonsense, second)
        yield file, table


def read_moral_stories(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read JSON Lines `files` as one row per story. Its two actions' ids differ in the last character."""
    for path, file in files.items():
        actions = pd.DataFrame(map(parse_json, _read_lines(path)))
        yield file, actions.groupby(actions["ID"].str[:-1], sort=False).first().reset_index(drop=True)


def read_humicroedit(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read `files` of tokenized headlines as `original` and `edited`, where `edit` replaces <word/>."""
    for file, table in read_table(files, options):
        headlines = table["original"].str.replace(r" (?=[.,;:!?]|['\u2019]s\b|n't\b)", "", regex=True)
        parts = headlines.str.extract("(.*)<(.*)/>(.*)")
        table["original"] = parts[0] + parts[1] + parts[2]
        table["edited"] = parts[0] + table["edit"] + parts[2]
        yield file, table


def read_humicroedit_contests(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Pair all edits of a headline as `edited_a` and `edited_b`. The `winner` has the higher mean grade."""
    for file, table in read_humicroedit(files, options):
        edits = table[["original", "edited", "meanGrade"]].reset_index()
        pairs = edits.merge(edits, on="original", suffixes=("_a", "_b")).query("index_a < index_b")
        margin = pairs["meanGrade_a"].astype(float) - pairs["meanGrade_b"].astype(float)
        winners = np.select([margin > 0, margin < 0], ["a", "b"], "tie")
        yield file, pairs.assign(winner=winners).reset_index(drop=True)


def read_rjokes(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read rJokes `files`: JSON Lines with raw scores, or TSV with the floored log score and the text."""
    for path, file in files.items():
        rows = []
        try:
            with open_text(path) as lines:
                for line in lines:
                    rows.append(_parse_post(line.rstrip("\r\n")) if line.strip() else ("", "0", "0"))
        except (ValueError, KeyError, TypeError, OverflowError, EOFError, gzip.BadGzipFile) as error:
            raise InputError(
                f"Line {len(rows) + 1} of {path} is not in a format of rJokes ({error!r:.100}). "
                "For other files, use dataset=file with dataset.score."
            ) from error
        yield file, pd.DataFrame(rows, columns=["text", "score", "log_score"])


def _parse_post(line: str) -> tuple[str, str, str]:
    if line.startswith("{"):
        post = parse_json(line)
        text = f"{post['title']}\n\n{post.get('selftext') or ''}".encode(errors="replace").decode()
        return _unescape_markdown(text), str(post["score"]), str(int(math.log(max(float(post["score"]), 1))))
    log_score, text = line.split("\t", 1)
    text = re.sub(r"\\([\\\t])", r"\1", text)  # The TSV files escape tabs and backslashes.
    min_score = math.ceil(math.exp(int(log_score)))
    return _unescape_markdown(text), str(min_score), log_score


def _unescape_markdown(post: str) -> str:
    """Remove Markdown's backslash escapes and Reddit's markup from `post`."""
    return remove_markup(re.sub(rf"\\([{re.escape(string.punctuation)}])", r"\1", post))


def read_pun_location(files: FilesByPath, options: Mapping[str, Any]) -> FileTables:
    """Read XML `files` with one element per token, and files of pun word ids. Every text is a pun."""
    label_paths = [path for path, file in files.items() if file.column == "label"]
    pun_word_ids = {line.split()[1] for path in label_paths for line in _read_lines(path)}
    for path in (path for path in files if path not in label_paths):
        puns = [_detokenize_pun(element, pun_word_ids) for element in ElementTree.parse(path).iter("text")]
        yield files[path], pd.DataFrame(puns, columns=["text", "start"]).assign(label="1")


def _detokenize_pun(element: ElementTree.Element, pun_word_ids: set[str]) -> tuple[str, str]:
    """Return the detokenized text of `element`, and the offset of its word whose id is in `pun_word_ids`."""
    text = ""
    start = 0
    for word in element:
        form = word.text or ""
        if form == "'" and text.endswith("'"):  # Two apostrophes encode a quotation mark.
            is_opening = len(text) > 1 and text.count('"') % 2 == 0
            text = text[:-1] + (' "' if is_opening else '"')
            continue
        is_joined = re.fullmatch(r"[.,;:!?'-]", form) or re.search(r'(^|\w-|^"| ")$', text)
        is_clitic = re.search(r"\w'$", text) and form.lower() in ("s", "t", "m", "d", "re", "ve", "ll")
        text += "" if is_joined or is_clitic else " "
        start = len(text) if word.get("id") in pun_word_ids else start
        text += form
    return text, str(start)


def _read_lines(path: Path) -> list[str]:
    # Not splitlines(), which also breaks at separators that occur inside tweets.
    return path.read_text(encoding="utf-8-sig").removesuffix("\n").split("\n")


READERS: dict[str, Callable[[FilesByPath, Mapping[str, Any]], FileTables]] = {
    "table": read_table,
    "lines": read_lines,
    "conllu": read_conllu,
    "comve": read_comve,
    "moral_stories": read_moral_stories,
    "humicroedit": read_humicroedit,
    "humicroedit_contests": read_humicroedit_contests,
    "pun_location": read_pun_location,
    "rjokes": read_rjokes,
}
