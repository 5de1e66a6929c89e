"""What `serve` rejects, over a real loopback connection."""

import json
from contextlib import closing
from http.client import HTTPConnection
from threading import Thread

import pytest
from werkzeug.serving import make_server
from word_list_runs import fit_detector

from thinc_humor.cli.serve import create_app
from thinc_humor.reddit.word_scores import JokeScorer, WordScoreTable

JOKE = "The walrus counted all the chairs."
FORM_CONTENT_TYPE = "application/x-www-form-urlencoded"


@pytest.fixture(scope="module")
def post_request():
    """Return a function that posts a body and returns the status and the response."""
    app = create_app(fit_detector().model_, JokeScorer(WordScoreTable.load()), "127.0.0.1")
    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = Thread(target=server.serve_forever)
    thread.start()

    def post_body(path, body, content_type="application/json", is_chunked=False, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        chunks = (data[start : start + 50_000] for start in range(0, len(data), 50_000))
        with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            headers["Content-Type"] = content_type
            connection.request("POST", path, chunks if is_chunked else data, headers)
            response = connection.getresponse()
            is_json = response.headers["Content-Type"] == "application/json"
            return response.status, json.load(response) if is_json else response.read().decode()

    yield post_body
    server.shutdown()
    thread.join()


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("predict", {"texts": [JOKE], "context": ["Hi"]}, "Unknown key 'context'. Did you mean 'contexts'?"),
        ("predict", {"text": JOKE}, "Did you mean 'texts'?"),
        ("predict", {"texts": [JOKE], "threshold": None}, "Unknown key 'threshold'"),
        ("predict", {"texts": [{"text": JOKE, "context": "Hi"}]}, '"texts"[0] must be a string'),
        ("predict", {"texts": [JOKE], "contexts": [{}]}, '"contexts"[0] must be a string'),
        ("predict", {"texts": [JOKE], "against": [[JOKE]]}, '"against"[0] must be a string'),
        ("predict", {"texts": [JOKE], "contexts": "Hi"}, '"contexts" must be a list'),
        ("predict", {"texts": [JOKE], "contexts": []}, "expected 1, got 0"),
        ("predict", {"texts": [JOKE], "theories": "true"}, '"theories" must be true or false'),
        ("predict?theories=true", {"texts": [JOKE]}, "Unknown query parameter 'theories'"),
        ("explain", {"text": JOKE, "contexts": ["Hi"]}, "Did you mean 'context'?"),
        ("explain", {"text": JOKE, "context": []}, '"context" must be a string'),
        ("explain", {"text": None}, 'Send {"text": "..."}'),
        ("score", {"text": JOKE, "context": "Hi"}, "Choose from: formula, suggest, text."),
        ("score", {"text": JOKE, "suggest": 1}, '"suggest" must be true or false'),
    ],
)
def test_api_rejects_unknown_keys_and_wrong_types(post_request, path, body, expected):
    status, response = post_request(f"/api/{path}", body)
    assert status == 400
    assert expected in response["error"]


@pytest.mark.parametrize(
    ("path", "body", "headers", "expected_status", "expected_error"),
    [
        ("explain", {"text": "Hi"}, {}, 422, "one word"),
        ("explain", [JOKE], {}, 400, '{"text"'),
        ("predict", {"texts": json.loads("[" * 150 + "]" * 150)}, {}, 400, "more than 100 levels"),
        ("predict", {"texts": [""] * 1001}, {}, 413, "at most 1,000"),
        ("explain", {"text": "x" * 2_000_000}, {}, 413, "2,000,000 bytes"),
        ("explain", {"text": JOKE}, {"Host": "elsewhere.test"}, 400, "not trusted"),
    ],
)
def test_api_error_has_status_and_cause(post_request, path, body, headers, expected_status, expected_error):
    status, response = post_request(f"/api/{path}", body, **headers)
    assert status == expected_status
    assert expected_error in response["error"]


def test_page_rejects_unknown_field(post_request):
    assert post_request("/", b"text=The+walrus+is+here&twin=&context=", FORM_CONTENT_TYPE)[0] == 200
    status, response = post_request(
        "/", b"text=The+walrus+is+here&against=The+clerk+is+here", FORM_CONTENT_TYPE
    )
    assert (status, response["error"][:22]) == (400, "Unknown key 'against'.")


def test_null_is_missing_value_and_context_is_used(post_request):
    body = {"texts": [JOKE] * 3, "contexts": [None, "Who is there?", 0], "against": None, "theories": None}
    without_context, with_context, invalid_context = post_request("/api/predict", body)[1]["answers"]
    assert (without_context["is_joke"], without_context["note"]) == (True, None)
    assert "was read after its context" in with_context["note"]
    assert invalid_context["probability"] is None


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(("byte_count", "expected"), [(2_000_000, 200), (2_000_001, 413), (3_000_000, 413)])
def test_size_limit_is_exact_for_both_transfer_encodings(post_request, is_chunked, byte_count, expected):
    body = json.dumps({"texts": [JOKE]}).encode().ljust(byte_count)
    assert post_request("/api/predict", body, is_chunked=is_chunked)[0] == expected


@pytest.mark.parametrize("path", ["/", "/api/predict", "/api/explain", "/api/score"])
def test_every_endpoint_rejects_chunked_3_mb_body_with_413(post_request, path):
    text = "x" * 3_000_000
    arguments = (f"text={text}".encode(), FORM_CONTENT_TYPE) if path == "/" else ({"text": text},)
    response = post_request(path, *arguments, is_chunked=True)
    assert response == (413, {"error": "A request can have at most 2,000,000 bytes."})
