"""Formatting of names, numbers and tables for the terminal, Markdown and LaTeX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

if TYPE_CHECKING:  # These modules import pandas and SciPy.
    from thinc_humor.datasets.clusters import RowCounts
    from thinc_humor.metrics.significance import Estimate

LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After \\, LaTeX would parse a bracket or an asterisk as its argument.
    "*": "{*}",
}
CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
UNWRAPPED_WIDTH = 1000
"""Console width for redirected output, which keeps each table row on one line."""


@dataclass
class TextTable:
    """A table of strings. Every output format escapes the cells, so they are never parsed as markup."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    @property
    def numeric_columns(self) -> list[bool]:
        """For each column, whether all its cells are numbers or empty."""
        indices = range(len(self.header))
        return [all(re.match(r"$|[<+-]? ?\d", row[index]) for row in self.rows) for index in indices]

    def select_columns(self, names: Iterable[str]) -> TextTable:
        """Return a table with the columns `names`, omitting those whose cells are all empty."""
        indices = [index for index in map(self.header.index, names) if any(row[index] for row in self.rows)]
        header = [self.header[index] for index in indices]
        return TextTable(self.title, header, [[row[index] for index in indices] for row in self.rows])

    def drop_columns(self, *names: str) -> TextTable:
        """Return a table without the columns `names` and without empty columns."""
        return self.select_columns(name for name in self.header if name not in names)

    def print(self) -> None:
        """Print the title and the table to standard output."""
        header, *rows = self._get_lines()
        columns = [
            Column(name, justify="right" if is_numeric else "left", overflow="fold")
            for name, is_numeric in zip(header, self.numeric_columns, strict=True)
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for row in rows:
            table.add_row(*row)
        console = create_console()
        if not console.is_terminal:
            console.width = UNWRAPPED_WIDTH
        console.print(f"\n{to_single_line(self.title)}\n", table)

    def to_markdown(self) -> str:
        """Return the title as a paragraph, followed by a Markdown table."""
        header, *rows = (list(map(escape_markdown, row)) for row in self._get_lines())
        alignments = ["---:" if is_numeric else "---" for is_numeric in self.numeric_columns]
        lines = [f"| {' | '.join(row)} |" for row in (header, alignments, *rows)]
        return "\n".join([escape_markdown(to_single_line(self.title)), "", *lines, ""])

    def to_latex(self) -> str:
        """Return a LaTeX `table` environment, which requires the package booktabs."""
        header, *rows = (" & ".join(map(escape_latex, row)) + r" \\" for row in self._get_lines())
        alignments = "".join("r" if is_numeric else "l" for is_numeric in self.numeric_columns)
        caption = rf"\caption{{{escape_latex(to_single_line(self.title))}}}"
        start = [r"\begin{table}", r"\centering\small", caption, rf"\begin{{tabular}}{{{alignments}}}"]
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*start, *body, r"\end{tabular}", r"\end{table}", ""])

    def _get_lines(self) -> list[list[str]]:
        return [list(map(to_single_line, row)) for row in (self.header, *self.rows)]


def format_tables(tables: Sequence[TextTable], language: str) -> str:
    """Return `tables` as one document in `language`, which is "markdown" or "latex"."""
    return "\n".join(table.to_latex() if language == "latex" else table.to_markdown() for table in tables)


def create_console() -> Console:
    """Return a Rich console with markup, highlighting and emoji codes disabled."""
    return Console(markup=False, highlight=False, emoji=False)


def escape_latex(text: str) -> str:
    """Escape LaTeX's special characters in `text`, and typeset the sign of a negative number as a minus."""
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", text.translate(str.maketrans(LATEX_ESCAPES)))


def escape_markdown(text: str) -> str:
    """Escape Markdown's special characters in `text`. An underscore inside a word needs no escape."""
    return re.sub(r"[\\`*\[\]<|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def replace_control_characters(text: str) -> str:
    """Replace the characters of `text` that a terminal interprets or XML forbids. Offsets are preserved."""
    return CONTROL_CHARACTER_PATTERN.sub("\ufffd", text.replace("\r", " "))


def to_single_line(text: str) -> str:
    """Replace the control characters of `text`, and turn each whitespace character into a space."""
    return re.sub(r"\s", " ", replace_control_characters(text))


def format_name(name: str) -> str:
    """Return the identifier `name` with spaces for its underscores."""
    return name.replace("_", " ")


def join_phrases(phrases: Iterable[str]) -> str:
    """Join `phrases` as "a, b and c". No phrases give an empty string."""
    items = list(phrases)
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def join_names(names: Iterable[str]) -> str:
    """Join the identifiers `names` as "a, b and c", with spaces for their underscores."""
    return join_phrases(map(format_name, names))


def format_interval(estimate: Estimate, format_spec: str = ".3f") -> str:
    """Return the interval of `estimate` as "LOW to HIGH"."""
    return f"{estimate.low:{format_spec}} to {estimate.high:{format_spec}}"


def format_estimate(estimate: Estimate, format_spec: str = ".3f") -> str:
    """Return `estimate` as "VALUE (LOW to HIGH)"."""
    return f"{estimate.value:{format_spec}} ({format_interval(estimate, format_spec)})"


def format_p_value(p_value: float | None) -> str:
    """Return `p_value` with three decimals, "<0.001" below that, or an empty string for None."""
    if p_value is None:
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def format_counts(counts: RowCounts, split: str = "") -> str:
    """Return `counts` as "15 test texts (450 ratings)", without the parentheses if no text is repeated."""
    noun = ("pair" if counts.is_paired else "text") + ("" if counts.distinct == 1 else "s")
    text = " ".join(filter(None, (f"{counts.distinct:,}", split, noun)))
    if counts.total == counts.distinct:
        return text
    return f"{text} ({counts.total:,} {'ratings' if counts.is_rated else 'rows'})"
