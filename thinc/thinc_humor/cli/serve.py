"""`thinc-humor serve`: a web page and a JSON API for one detector."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from threading import Lock
from typing import Any

from flask import Flask, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from thinc_humor.datasets.texts import get_text_error
from thinc_humor.detector.model import DetectorModel, PredictionRequest, predict_batch
from thinc_humor.reddit.word_scores import JokeScorer
from thinc_humor.reporting.explanations import (
    build_explanation,
    illustrate_explanation,
    render_explanation_page,
)
from thinc_humor.reporting.rendering import render_page
from thinc_humor.reporting.wording import serialize_prediction
from thinc_humor.runtime.errors import InputError, check_choice
from thinc_humor.runtime.formats import parse_json

TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
MAX_REQUEST_BYTES = 2_000_000
MAX_TEXTS_PER_REQUEST = 1000
MAX_SHORT_REQUEST_CHARACTERS = 1000
FORM_FIELDS = ("text", "twin", "context")
JSON_TYPE_NAMES = {str: "a string", list: "a list", bool: "true or false"}
EXAMPLES = {
    "A twist": ("My cat is very supportive of my diet, and checks every morning whether I am dead.", ""),
    "A pun": ("The queen's weather forecaster predicted a long reign.", ""),
    "Twins": (
        "My grandfather's last wish was to stay with the family, so we had him framed.",
        "My grandfather's last wish was to stay with the family, so we had him moved.",
    ),
    "A wrong ending": (
        "I told my doctor that my arm hurts in two places. Then the penguin sold the ladder.",
        "",
    ),
    "A plain text": ("Please send me the report when you have a moment.", ""),
}
"""The text and any comparison text of every example button. The bundled detector gets them all right."""


def serve_model(model: DetectorModel, scorer: JokeScorer, host: str, port: int) -> None:
    """Serve `model` and `scorer` on `host` and `port` until the process is interrupted."""
    warmup_text = "This text loads the models and the templates."
    render_explanation_page(model, build_explanation(model, warmup_text, context=warmup_text))
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server(host, port, create_app(model, scorer, host), threaded=True)
    url_host = f"[{host}]" if ":" in host else host
    print(f"Serving on http://{url_host}:{server.port}. Ctrl-C stops it.", flush=True)
    server.serve_forever()


def create_app(model: DetectorModel, scorer: JokeScorer, host: str) -> Flask:
    """Return the Flask application for `model` and `scorer`. `host` is the address that it will listen on."""
    app = Flask(__name__, static_folder=None)
    # Werkzeug silently truncates a chunked body at MAX_CONTENT_LENGTH. The extra byte reveals a longer one.
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES + 1, MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    if _is_loopback(host):  # Prevents DNS rebinding, by which any web site could reach a local server.
        app.config["TRUSTED_HOSTS"] = ["localhost", "127.0.0.1", "[::1]", host]
    handlers = RequestHandlers(model, scorer)
    app.before_request(_check_request)
    app.add_url_rule("/", view_func=handlers.handle_page, methods=["GET", "POST"])
    app.add_url_rule("/api/score", view_func=handlers.handle_score, methods=["POST"])
    app.add_url_rule("/api/explain", view_func=handlers.handle_explain, methods=["POST"])
    app.add_url_rule("/api/predict", view_func=handlers.handle_predict, methods=["POST"])
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 422))
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code or 500))
    return app


@dataclass
class RequestHandlers:
    """The endpoints of the server.

    Short requests are serialized by one lock and long requests by another, so that a long request does not
    delay a short one.
    """

    model: DetectorModel
    scorer: JokeScorer
    _short_request_lock: Lock = field(default_factory=Lock)
    _long_request_lock: Lock = field(default_factory=Lock)

    def handle_page(self) -> tuple[str, int]:
        """Return the page and its HTTP status. After a POST, the page explains the submitted text."""
        _check_keys([*request.form, *request.files], [*FORM_FIELDS, "suggest"])
        # Browsers send line breaks as CRLF.
        form = {name: request.form.get(name, "").replace("\r\n", "\n") for name in FORM_FIELDS}
        text, context = form["text"], form["context"]
        against = form["twin"] if form["twin"].strip() else None
        suggest = "suggest" in request.form
        model = self.model
        illustration = scored = error_message = None
        if request.method == "POST":
            try:
                _check_texts(text, against, context)
                with self._select_lock([text, against, context], suggest):
                    illustration = illustrate_explanation(
                        model, build_explanation(model, text, against, context)
                    )
                    scored = self.scorer.score(text, suggest=suggest)
            except InputError as error:
                error_message = str(error)
        page = render_page(
            TEMPLATE_DIRECTORY / "serve.html",
            [TEMPLATE_DIRECTORY / "serve.js"],
            model=model,
            examples=EXAMPLES if model.target.has_threshold and model.context_fraction < 1 else {},
            series_names=[name for tool in model.tools.values() for name in tool.series],
            form=form,
            suggest=suggest,
            illustration=illustration,
            scored=scored,
            error_message=error_message,
        )
        return page, 422 if error_message and not illustration else 200

    def handle_score(self) -> dict[str, Any]:
        """Return the word score of the request's `text`."""
        body = _parse_body("text", {"text": str, "suggest": bool, "formula": str})
        text, suggest = body["text"], body.get("suggest", False)
        _check_texts(text)
        with self._select_lock([text], suggest):
            return self.scorer.score(text, body.get("formula", "shrunk"), suggest).to_dict()

    def handle_explain(self) -> dict[str, Any]:
        """Return the explanation of the request's `text`."""
        body = _parse_body("text", {"text": str, "against": str, "context": str})
        texts = body["text"], body.get("against"), body.get("context", "")
        _check_texts(*texts)
        with self._select_lock(texts):
            return build_explanation(self.model, *texts).to_dict()

    def handle_predict(self) -> dict[str, Any]:
        """Return a prediction or an error note for each of the request's `texts`."""
        body = _parse_body("texts", {"texts": list, "contexts": list, "against": list, "theories": bool})
        text_count = len(body["texts"])
        if text_count > MAX_TEXTS_PER_REQUEST:
            abort(413, f"Send at most {MAX_TEXTS_PER_REQUEST:,} texts at a time, not {text_count:,}.")
        lists = {key: body[key] for key in ("texts", "against", "contexts") if key in body}
        for key, items in lists.items():
            _check_items(key, items, text_count)
        contexts = [
            "" if context is None else context for context in lists.pop("contexts", [""] * text_count)
        ]
        requests = list(map(PredictionRequest, zip(*lists.values(), strict=True), contexts, strict=True))
        with self._select_lock([*body["texts"], *body.get("against", ()), *contexts]):
            results = predict_batch(self.model, requests, body.get("theories", False))
        return {"answers": list(map(serialize_prediction, results))}

    def _select_lock(self, texts: Sequence[object], suggest: bool = False) -> Lock:
        """Return the lock for a request with `texts`. Invalid texts reach no model, so they do not count."""
        character_count = sum(len(str(text)) for text in texts if not get_text_error(text))
        is_long = suggest or character_count > MAX_SHORT_REQUEST_CHARACTERS
        return self._long_request_lock if is_long else self._short_request_lock


def _check_request() -> None:
    if (request.content_length or len(request.get_data())) > MAX_REQUEST_BYTES:
        abort(413, f"A request can have at most {MAX_REQUEST_BYTES:,} bytes.")
    if request.method == "POST" and request.args:
        abort(400, f"Unknown query parameter '{next(iter(request.args))}'. Send all fields in the body.")


def _check_texts(text: str, against: str | None = None, context: str = "") -> None:
    """Raise InputError if no model can read `text` or `against`, so that the request waits for no lock."""
    for subject, value in {"The text": text, "The other text": against}.items():
        if value is not None and (error := get_text_error(value, context)):
            raise InputError(f"{subject} {error}.")


def _parse_body(required_key: str, types: Mapping[str, type]) -> dict[str, Any]:
    """Parse the JSON body and drop its null values. `types` has the type of each valid key."""
    try:
        body = parse_json(request.get_data()) if request.is_json else None
    except ValueError as error:
        abort(400, f"Cannot read the body as JSON: {error}.")
    example = '["...", "..."]' if types[required_key] is list else '"..."'
    usage = f'Send {{"{required_key}": {example}}} with Content-Type: application/json.'
    if not isinstance(body, dict):
        abort(400, usage)
    _check_keys(body, types)
    body = {key: value for key, value in body.items() if value is not None}
    if required_key not in body:
        abort(400, usage)
    for key, value in body.items():
        if not isinstance(value, types[key]):
            abort(400, f'"{key}" must be {JSON_TYPE_NAMES[types[key]]}.')
    return body


def _check_keys(keys: Iterable[str], valid_keys: Iterable[str]) -> None:
    try:
        for key in keys:
            check_choice("key", key[:100], valid_keys)
    except InputError as error:
        abort(400, str(error))


def _check_items(key: str, items: list[Any], text_count: int) -> None:
    """Reject a list of the wrong length or structure. An invalid scalar only gets a note in its result."""
    if len(items) != text_count:
        abort(400, f'"{key}" must have an item for each text: expected {text_count}, got {len(items)}.')
    for index, item in enumerate(items):
        if isinstance(item, dict | list):
            abort(400, f'"{key}"[{index}] must be a string, not an object or a list.')


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
