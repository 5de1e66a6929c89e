"""The report and the explanation page in Chromium."""

# ruff: noqa: F811

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from browsers import MARKUP_TEXT, browser, count_decoded_images, find_overflowing_elements, page  # noqa: F401
from planted import TARGET_OVERRIDES, make_planted_table, write_planted_project
from runs import fit_toy_detector, run_in_process, write_toy_project

from thinc_humor.cli.main import main
from thinc_humor.reporting.rendering import render_page

pytestmark = pytest.mark.browser

LINK_TEMPLATE = """{% extends "page.html" %}{% block body %}
<a href="#theory-é">Link</a><div style="height: 3000px"></div><h2 id="theory-é">Target</h2>
{% endblock %}"""
SANDBOX_SCRIPT = """html => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.src = URL.createObjectURL(new Blob([html], { type: "text/html" }));
  document.body.append(frame);
}"""
"""Shows a page as MLflow's artifact viewer does."""


def test_report_has_every_verdict_and_figure(page, reference_run, tmp_path):
    directory = reference_run.directory
    page.goto(Path(shutil.copy(directory / "report.html", tmp_path)).as_uri())
    ensemble_row = page.inner_text(".results tr:has(th:text-is('ensemble'))")
    assert f"{reference_run.scores['test/ensemble/f1']:.3f}" in ensemble_row
    verdicts = pd.read_csv(directory / "verdicts.csv")
    assert page.locator(".verdict").all_text_contents() == verdicts["verdict"].tolist()
    assert page.locator(".remedies").count() == (verdicts["verdict"] == "contradicted").sum()
    assert page.locator(".proxy img").count() == verdicts["proxy"].count() == 155
    assert count_decoded_images(page) == len(list((directory / "figures").rglob("*.svg")))
    page.click(".hypothesis > summary")
    page.click(".proxy > summary")
    assert page.locator(".extreme").first.is_visible()


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (360, 740)])
def test_report_opens_with_the_conclusion_and_fits_the_viewport(page, reference_run, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.goto((reference_run.directory / "report.html").as_uri())
    assert re.search("supported|explains these jokes|too few texts", page.inner_text("h1"))
    figure = page.locator(".opening img").bounding_box()
    assert figure["y"] + figure["height"] <= height
    assert "share series" in page.inner_text(".note")  # The paper's theories do.
    fragments = page.eval_on_selector_all("nav a", "links => links.map(link => link.hash)")
    assert [page.locator(fragment).count() for fragment in fragments] == [1] * 9
    assert find_overflowing_elements(page) == []


def test_closed_sections_are_visible_in_print(page, reference_run):
    page.goto((reference_run.directory / "report.html").as_uri())
    count_visible = "images => images.filter(image => image.checkVisibility()).length"
    assert page.eval_on_selector_all("img", count_visible) < 10
    page.emulate_media(media="print")
    assert page.eval_on_selector_all("img", count_visible) == count_decoded_images(page)


def test_report_escapes_markup_in_texts(page, tmp_path):
    arguments = write_toy_project(tmp_path / "data")
    rows = pd.read_csv(tmp_path / "data/test.csv")
    rows.loc[:1, "text"] = MARKUP_TEXT
    rows.to_csv(tmp_path / "data/test.csv", index=False)
    run = run_in_process(tmp_path / "out", *arguments, "report.examples=['test.csv:1']")
    page.goto((run.directory / "report.html").as_uri())
    assert (page.inner_text(".tokens"), page.title()) == (MARKUP_TEXT, run.results["name"])


def test_report_of_ratings_with_contexts_fits_a_phone(page, tmp_path):
    table = make_planted_table().assign(prompt=lambda rows: "Topic " + (rows.index // 5).astype(str))
    arguments = [*write_planted_project(tmp_path, table), *TARGET_OVERRIDES["rating"]]
    run = run_in_process(tmp_path / "out", *arguments, "dataset.context=prompt")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((run.directory / "report.html").as_uri())
    assert page.inner_text("h1") == "Fruit explains these ratings best."
    assert count_decoded_images(page) > 0
    assert find_overflowing_elements(page) == []


def test_saved_explanation_escapes_markup(page, tmp_path):
    fit_toy_detector().save(tmp_path / "model")
    text = f"{MARKUP_TEXT} said the walrus"  # The cue gives the page a reason, with two more figures.
    main(["explain", text, "--model", str(tmp_path / "model"), "--html", str(tmp_path / "page.html")])
    page.goto((tmp_path / "page.html").as_uri())
    assert (page.inner_text(".tokens"), page.title()) == (text, "thinc-humor")
    assert count_decoded_images(page) > 4


def test_link_scrolls_to_its_target_in_a_sandboxed_blob_frame(browser, tmp_path):
    (tmp_path / "links.html").write_text(LINK_TEMPLATE, encoding="utf-8")
    with browser.new_page() as page:
        page.route("**/*", lambda route: route.fulfill(body="<body></body>", content_type="text/html"))
        page.goto("http://127.0.0.1/")  # The route above answers, so that the page has an HTTP origin.
        page.unroute("**/*")
        page.evaluate(SANDBOX_SCRIPT, render_page(tmp_path / "links.html"))
        frame = page.frame_locator("iframe")
        frame.get_by_text("Link").click()
        assert frame.locator("h2").evaluate("target => target.getBoundingClientRect().top < innerHeight")
