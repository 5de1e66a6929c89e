"""`serve` and MLflow's model server, on loopback. The page is tested in a real browser."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from browsers import MARKUP_TEXT, browser, count_decoded_images, find_overflowing_elements, page  # noqa: F401
from planted import TARGET_OVERRIDES, make_planted_table, write_planted_project
from runs import JOKE, run_in_process, wait_until
from services import get_free_port, run_background_process

from thinc_humor import Detector
from thinc_humor.cli.serve import EXAMPLES, create_app
from thinc_humor.reporting.wording import get_series_text
from thinc_humor.tools.backends.llama import LlamaBackend

# ruff: noqa: F811
pytestmark = pytest.mark.process

PROGRAM_DIRECTORY = Path(sys.executable).parent
NON_JOKE = "The library closes at six on Fridays, and opens at nine."


@contextmanager
def run_server(*options):
    """Run `thinc-humor serve` with `options` on a free port, and yield its URL."""
    command = [PROGRAM_DIRECTORY / "thinc-humor", "serve", "--port", "0", *options]
    with run_background_process(*command, stdout=subprocess.PIPE, text=True) as server, server.stdout:
        yield server.stdout.readline().split()[2].rstrip(".")


@pytest.fixture(scope="module")
def url():
    with run_server("--precision", "fp32") as url:
        yield url


def post_json(url, body, **headers):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    try:
        with build_opener(ProxyHandler({})).open(request) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        with error:
            return error.code, json.load(error)


def submit_form(page, text, other_text=""):
    page.fill("[name=text]", text)
    page.fill("[name=twin]", other_text)
    page.press("[name=text]", "Control+Enter")
    page.wait_for_selector("#answer > *")


def get_displayed_texts(page):
    """Wait until the page is idle, and return the texts of its two inputs and those of its result."""
    page.wait_for_selector("[role=status]:empty", state="attached")
    inputs = [page.input_value(f"[name={name}]") for name in ("text", "twin")]
    return inputs, page.locator("#answer blockquote").all_inner_texts()


@pytest.mark.model
def test_api_matches_detector(url, bundled_detector):
    assert url.startswith("http://127.0.0.1:")
    expected = pytest.approx(bundled_detector.explain(JOKE).probability)
    assert post_json(f"{url}/api/explain", {"text": JOKE})[1]["probability"] == expected
    empty, joke, number = post_json(f"{url}/api/predict", {"texts": ["", JOKE, 7]})[1]["answers"]
    assert empty == {"probability": None, "is_joke": None, "note": "The text is empty."}
    assert (joke["probability"], number["probability"]) == (expected, None)


@pytest.mark.model
def test_twenty_concurrent_clients_get_same_responses_as_one(url):
    def send_request(index):
        text = f"My {index} dogs ate {'all of ' * (index % 5)}my diary, and now they judge me."
        path, body = [
            ("explain", {"text": text}),
            ("predict", {"texts": [text, "", JOKE]}),
            ("score", {"text": text}),
            ("explain", {"text": str(index)}),
        ][index % 4]
        return post_json(f"{url}/api/{path}", body)

    sequential_responses = list(map(send_request, range(40)))
    with ThreadPoolExecutor(20) as clients:
        assert list(clients.map(send_request, range(40))) == sequential_responses
    assert [status for status, _ in sequential_responses] == [200, 200, 200, 422] * 10


@pytest.mark.model
def test_long_request_blocks_neither_short_request_nor_rejection(bundled_detector, monkeypatch):
    started, released = Event(), Event()
    compute_attention = LlamaBackend._apply_attention

    def block_long_texts(self, qkv, tree, *arguments):
        if tree.paths.shape[1] > 200:
            started.set()
            released.wait(60)
        return compute_attention(self, qkv, tree, *arguments)

    monkeypatch.setattr(LlamaBackend, "_apply_attention", block_long_texts)
    create_client = create_app(bundled_detector.model_, None, "127.0.0.1").test_client
    with ThreadPoolExecutor() as pool:
        long_request = pool.submit(create_client().post, "/api/predict", json={"texts": [f"{JOKE} " * 20]})
        assert started.wait(60)
        rejected, short = (
            create_client().post("/api/explain", json={"text": text}) for text in ("x" * 100_001, JOKE)
        )
        assert not long_request.done()
        released.set()
    assert (rejected.status_code, "limit is 100,000" in rejected.json["error"]) == (422, True)
    assert short.json["probability"] == bundled_detector.explain(JOKE).probability
    assert long_request.result().status_code == 200


def test_mlflow_serves_detector_of_run(toy_run):
    port, text = get_free_port(), "The walrus carried the mango."
    model_uri = f"runs:/{toy_run.results['run_id']}/model"
    command = [
        PROGRAM_DIRECTORY / "mlflow",
        "models",
        "serve",
        "-m",
        model_uri,
        "-p",
        port,
        "--env-manager",
        "local",
    ]
    environment = os.environ | {"PATH": f"{PROGRAM_DIRECTORY}{os.pathsep}{os.environ['PATH']}"}
    with run_background_process(*command, env=environment) as server:

        def request_predictions():
            assert server.poll() is None
            with suppress(URLError):
                return post_json(f"http://127.0.0.1:{port}/invocations", {"inputs": {"text": [text, ""]}})

        joke, empty = wait_until(request_predictions)[1]["predictions"]
    assert joke["probability"] == pytest.approx(Detector.load(toy_run.directory).predict_proba([text])[0, 1])
    assert (empty["probability"], empty["note"]) == (None, "The text is empty.")


@pytest.mark.browser
@pytest.mark.model
def test_page_shows_summary_and_reveals_numbers_on_click(page, url, bundled_detector):
    expected = bundled_detector.explain(JOKE)
    page.goto(url)
    submit_form(page, JOKE)
    assert page.inner_text(".answer") == expected.summary
    assert f"{expected.probability:.2f}" in page.inner_text(".probability")
    assert page.locator(".checks .bar").count() == page.locator(".reason").count() == 3
    assert not re.search(r"logit|[+-]\d\.\d\d to", page.inner_text("#answer"))
    for name in ("anger", "token_probability"):
        page.select_option("select", name)
        colors = page.eval_on_selector_all(
            ".tokens span", "spans => spans.map(span => span.style.background)"
        )
        assert colors.index("rgba(0, 114, 178, 0.6)") == expected.series[name].argmax()
        assert page.inner_text(".meaning") == f"{get_series_text(name).meaning}."
    last_reason = page.locator(".reason").last
    last_reason.locator("summary").click()
    assert last_reason.locator("img").first.is_visible()
    assert f"{expected.reasons[-1].logit:+.2f} to the logit" in last_reason.inner_text()
    assert count_decoded_images(page) == 2 * 3 + 3
    assert page.locator("#series dd").count() == len(expected.series)
    submit_form(page, "😂")
    assert "has no words" in page.inner_text("[role=alert]")


@pytest.mark.browser
@pytest.mark.model
def test_history_navigation_restores_inputs_and_matching_result(page, url):
    page.goto(url)
    submit_form(page, JOKE)
    submit_form(page, NON_JOKE, JOKE)
    assert get_displayed_texts(page) == ([NON_JOKE, JOKE], [NON_JOKE, JOKE])
    page.fill("[name=twin]", "A draft")
    assert get_displayed_texts(page) == ([NON_JOKE, "A draft"], [])
    for navigate, expected in [
        (page.reload, ([NON_JOKE, "A draft"], [])),
        (page.go_back, ([NON_JOKE, JOKE], [NON_JOKE, JOKE])),
        (page.go_back, ([JOKE, ""], [JOKE])),
        (page.reload, ([JOKE, ""], [JOKE])),
        (page.go_forward, ([NON_JOKE, JOKE], [NON_JOKE, JOKE])),
        (page.go_forward, ([NON_JOKE, "A draft"], [])),
        (page.locator("text=Twins").click, (list(EXAMPLES["Twins"]),) * 2),
        (page.go_back, ([NON_JOKE, "A draft"], [])),
    ]:
        navigate()
        assert get_displayed_texts(page) == expected


@pytest.mark.browser
@pytest.mark.model
def test_page_shows_status_and_discards_stale_response(page, url):
    page.goto(url)
    delayed_routes = []
    page.route("**/", lambda route: delayed_routes.append(route), times=1)
    page.fill("[name=text]", JOKE)
    page.click("text=Explain")
    assert page.inner_text("[role=status]") == "Reading the text"
    submit_form(page, NON_JOKE)
    delayed_routes[0].continue_()
    page.wait_for_timeout(1500)
    assert get_displayed_texts(page) == ([NON_JOKE, ""], [NON_JOKE])


@pytest.mark.browser
@pytest.mark.model
def test_page_works_by_keyboard_in_dark_mode_on_narrow_viewport(page, url):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(url)
    page.wait_for_selector("[name=text]:focus")
    for text in EXAMPLES["Twins"]:
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.inner_text(".contrast").startswith("The first text is the joke")
    for _ in range(2 + len(EXAMPLES)):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.locator(".reason img").first.is_visible()
    colors = page.evaluate("style = getComputedStyle(document.body), [style.backgroundColor, style.color]")
    background, foreground = (int(re.search(r"\d+", color)[0]) for color in colors)
    assert background < 50 and foreground > 200
    assert find_overflowing_elements(page) == []


@pytest.mark.browser
@pytest.mark.model
def test_page_works_without_javascript(browser, url):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(url)
        page.fill("[name=text]", JOKE)
        page.locator("text=Explain").click()
        assert page.inner_text("blockquote") == page.input_value("[name=text]") == JOKE


@pytest.mark.browser
@pytest.mark.model
def test_page_and_api_show_word_score_and_suggestions(page, url, run_command):
    text = "A guy walks into a restaurant and orders a soup."
    expected = json.loads(run_command("score", text, "--json").out)
    response = post_json(f"{url}/api/score", {"text": text, "suggest": True})[1]
    assert (response["words"], response["percentile"]) == (expected["words"], expected["percentile"])
    page.goto(url)
    page.check("[name=suggest]")
    submit_form(page, text)
    assert f"is {expected['score']:.2f}, above {expected['percentile']:.0f}%" in page.inner_text("#score")
    replacements = [suggestion["replacement"] for suggestion in response["suggestions"]]
    assert page.locator(".suggestion mark").all_text_contents() == replacements != []


@pytest.mark.browser
@pytest.mark.model
def test_page_escapes_markup(page, url):
    page.goto(url)
    submit_form(page, MARKUP_TEXT, f"{MARKUP_TEXT} <b>too</b>")
    assert get_displayed_texts(page) == ([MARKUP_TEXT, f"{MARKUP_TEXT} <b>too</b>"],) * 2
    assert page.inner_text(".tokens") == MARKUP_TEXT


@pytest.mark.browser
def test_page_of_rating_detector_requires_and_restores_context(page, tmp_path):
    table = make_planted_table().assign(prompt=lambda rows: "Topic " + (rows.index // 5).astype(str))
    arguments = [
        *write_planted_project(tmp_path, table),
        *TARGET_OVERRIDES["rating"],
        "dataset.context=prompt",
    ]
    run = run_in_process(tmp_path / "out", *arguments)
    with run_server("--model", run.directory) as url:
        page.goto(url)
        page.fill("[name=text]", "We had a ripe quince after lunch.")
        page.click(".actions button")
        assert "has no context" in page.inner_text("[role=alert]")
        page.fill("[name=context]", MARKUP_TEXT)
        page.click(".actions button")
        assert "above the average" in page.inner_text(".answer")
        page.reload()
        assert page.inner_text(".context q") == page.input_value("[name=context]") == MARKUP_TEXT
