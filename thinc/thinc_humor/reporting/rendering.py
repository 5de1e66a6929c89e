"""Rendering of templates to HTML, and of figures to files and data URLs."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from thinc_humor.reporting import formatting, wording
from thinc_humor.reporting.svg_plots import FONT_SIZE, SvgCanvas, draw_canvas
from thinc_humor.runtime.arrays import Arrays
from thinc_humor.runtime.cache import Cache, NullCache
from thinc_humor.runtime.hashing import KeyEncoder, compute_digest, compute_file_digest
from thinc_humor.runtime.parallel import run_in_processes

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
MIN_PARALLEL_CHARTS = 20
"""Fewer charts render in about the time that worker processes take to start."""
CHART_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Labels can contain dollar signs.
    "font.size": FONT_SIZE,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "svg.fonttype": "none",  # The viewer's fonts then supply the emoji and scripts that matplotlib's lack.
    "svg.hashsalt": "thinc-humor",
    "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
    "savefig.dpi": 300,
}

type ChartArguments = tuple[object, ...]


def render_page(template: Path, scripts: Sequence[Path] = (), **values: object) -> str:
    """Render a self-contained page, whose content security policy allows only its own inline script.

    Parameters
    ----------
    template : Path
        A Jinja template that extends page.html. It can load files from its directory and from this package.
    scripts : sequence of Path
        JavaScript files to append to page.js.
    **values
        The template's variables.
    """
    script = "".join(path.read_text(encoding="utf-8") for path in (TEMPLATE_DIRECTORY / "page.js", *scripts))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _create_environment(template.parent).get_template(template.name)
    return page.render(script=script, script_hash=script_hash, **values)


def render_notebook_fragment(macro_name: str, *arguments: object) -> str:
    """Call the macro `macro_name` of notebook.html, which emits HTML without scripts or global styles."""
    macros = _create_environment(TEMPLATE_DIRECTORY).get_template("notebook.html").module
    return str(getattr(macros, macro_name)(*arguments))


def render_chart(draw: Callable[..., None], arguments: Sequence[object], file_format: str = "svg") -> bytes:
    """Call `draw(figure, *arguments)` on an empty matplotlib figure, and return the file's content."""
    import matplotlib  # The import takes 0.6 s, and an explanation page does not need it.
    from matplotlib.figure import Figure

    file = io.BytesIO()
    with matplotlib.rc_context(matplotlib.rcParamsDefault | CHART_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(layout="constrained")
        draw(figure, *arguments)
        figure.savefig(file, format=file_format, metadata={"Date": None} if file_format == "svg" else None)
    return file.getvalue()


@dataclass
class Image:
    """A figure for a page. `url` is a data URL that contains the whole SVG document."""

    name: str
    url: str


@dataclass
class FigureWriter:
    """Converts figures to images for a page, and optionally writes them as files.

    Attributes
    ----------
    cache : Cache
        Stores the files that matplotlib renders.
    directory : Path or None
        The root of the figure files, or None to write no files.
    file_format : {"svg", "pdf", "png"}
        The format of the files. The images in a page are always SVG.
    """

    cache: Cache = field(default_factory=NullCache)
    directory: Path | None = None
    file_format: str = "svg"

    def embed_plots(self, subdirectory: str, plots: Mapping[str, SvgCanvas]) -> list[Image]:
        """Return an image for each of `plots`, and write its file under its key in `subdirectory`."""
        documents = [plot.to_svg() for plot in plots.values()]
        charts = {name: (plot,) for name, plot in plots.items()}
        return self._embed_documents(subdirectory, documents, draw_canvas, charts)

    def embed_charts(
        self, subdirectory: str, draw: Callable[..., None], charts: Mapping[str, ChartArguments]
    ) -> list[Image]:
        """Return an image and write a file for each of `charts`, which maps names to arguments of `draw`."""
        return self._embed_documents(subdirectory, self._render_charts(draw, charts, "svg"), draw, charts)

    def write_charts(
        self, subdirectory: str, draw: Callable[..., None], charts: Mapping[str, ChartArguments]
    ) -> None:
        """Write a file in `subdirectory` for each of `charts`, which maps names to arguments of `draw`."""
        self._write_files(subdirectory, charts, self._render_charts(draw, charts, self.file_format))

    @cached_property
    def _file_name_encoder(self) -> KeyEncoder:
        return KeyEncoder(partial(re.sub, r"\W+", "-"), max_length=200)

    def _write_files(self, subdirectory: str, names: Iterable[str], contents: Sequence[bytes]) -> None:
        assert self.directory
        (self.directory / subdirectory).mkdir(parents=True, exist_ok=True)
        for name, content in zip(names, contents, strict=True):
            file_name = f"{self._file_name_encoder.encode_name(name)}.{self.file_format}"
            (self.directory / subdirectory / file_name).write_bytes(content)

    def _embed_documents(
        self,
        subdirectory: str,
        svg_documents: Sequence[bytes],
        draw: Callable[..., None],
        charts: Mapping[str, ChartArguments],
    ) -> list[Image]:
        if self.directory and self.file_format == "svg":
            self._write_files(subdirectory, charts, svg_documents)
        elif self.directory:
            self.write_charts(subdirectory, draw, charts)
        urls = (f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for svg in svg_documents)
        return list(map(Image, charts, urls, strict=True))

    def _render_charts(
        self, draw: Callable[..., None], charts: Mapping[str, ChartArguments], file_format: str
    ) -> list[bytes]:
        def render_missing(missing: list[ChartArguments]) -> Iterator[dict[int, Arrays]]:
            jobs = (partial(render_chart, draw, arguments, file_format) for arguments in missing)
            for index, content in enumerate(run_in_processes(jobs, len(missing) >= MIN_PARALLEL_CHARTS)):
                yield {index: {"file": np.frombuffer(content, np.uint8)}}

        inputs = list(charts.values())
        prefix = ("figure", _compute_renderer_digest(), draw.__name__, file_format)
        keys = [compute_digest(prefix, arguments) for arguments in inputs]
        return [entry["file"].tobytes() for entry in self.cache.fetch_many(keys, inputs, render_missing)]


@cache
def _compute_renderer_digest() -> str:
    """Return a digest of the drawing code, so that an edit or an upgrade invalidates the cached charts."""
    paths = sorted(Path(__file__).parent.glob("*.py"))
    return compute_digest(list(map(compute_file_digest, paths)), version("matplotlib"))


@cache
def _create_environment(directory: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([directory, TEMPLATE_DIRECTORY]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_name": formatting.format_name,
        "format_estimate": formatting.format_estimate,
        "format_interval": formatting.format_interval,
        "format_p_value": formatting.format_p_value,
    }
    environment.globals |= {
        "format_label": wording.format_label,
        "get_comparative": wording.get_comparative,
        "get_series_text": wording.get_series_text,
        "get_task_text": wording.get_task_text,
    }
    return environment
