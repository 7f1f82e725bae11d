import re
import shutil

import pytest
import torch
from playwright.sync_api import sync_playwright

from defaug import compare
from defaug.measure.decision import Judged
from defaug.report.galleries import misclassified, synthetic_pairs
from defaug.report.run_page import MISTAKES_BYTES, SYNTHETIC_BYTES
from support import images_from, tiny_recipe


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def opened(browser, report, width):
    page, requests = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page


@pytest.mark.parametrize("width", [375, 1280])
def test_a_runs_page_works_offline_and_leads_with_the_score(browser, finished, width):
    page = opened(browser, finished.report, width)
    assert re.fullmatch(r"Missed \d of \d defective parts?, and rejected .*", page.inner_text("h1"))
    assert "Macro-F1 is" in page.inner_text("header")
    assert page.locator(".two img").count() >= 2
    assert page.locator(".pairs img").count() == 8
    assert page.locator("svg.map").count() == page.locator(".confusion").count() == 1


def test_a_comparisons_page_leads_with_the_verdict(browser, photos):
    result = compare({"a": tiny_recipe(expand=[]), "<i>b": tiny_recipe()}, photos, repeats=2)
    page = opened(browser, result.report, 375)
    assert page.inner_text("h1") == f"<i>b, against a: {result.verdicts['<i>b']}."
    page.locator("a").last.click()
    assert page.inner_text("h1").startswith("Macro-F1 is")


def test_a_notebook_shows_the_table_and_samples(finished):
    html = finished._repr_html_()
    assert "<table>" in html
    assert len(re.findall("data:image/jpeg", html)) == 2


def test_galleries_keep_to_their_budget_on_incompressible_images():
    images = images_from(torch.rand(2500, 3, 64, 64), [0, 1] * 1250, origin="generated")
    real = images_from(torch.rand(2, 3, 64, 64), [0, 1])
    mistakes = misclassified(Judged(images, None, 1 - images.labels), MISTAKES_BYTES)
    pairs = synthetic_pairs(
        images.with_rows([*real.rows, *images.rows]),
        dict.fromkeys(images.rows, "a/b"),
        SYNTHETIC_BYTES,
    )
    assert sum(len(card.picture) for card in [*mistakes.cards, *pairs.cards]) < 7_000_000
    assert mistakes.total == pairs.total == 2500
    assert len(mistakes.cards) > 1500
