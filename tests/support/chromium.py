"""Helpers for the tests that use a page in a real browser."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE_MS = 60_000
PHONE = {"viewport": {"width": 340, "height": 700}, "has_touch": True}
# The browser logs each request that a server refuses, and our own reading of pixels.
HARMLESS_LOGS = re.compile("Failed to load resource|willReadFrequently")
# This notes each text on a map's latest drawing, with its pixel.
NOTE_TEXTS = """{
  const { fillText, scale } = CanvasRenderingContext2D.prototype;
  Object.assign(CanvasRenderingContext2D.prototype, {
    scale(...factors) { this.canvas.texts = []; scale.apply(this, factors); },
    fillText(text, ...at) {
      const { e, f } = this.getTransform();
      this.canvas.texts.push([String(text), [e, f]]);
      fillText.call(this, text, ...at);
    },
  });
}"""
COUNT_PIXELS = """(canvas, colour) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const wanted = new Uint32Array(Uint8Array.of(...colour, 255).buffer)[0];
  return new Uint32Array(data.buffer).filter((pixel) => pixel === wanted).length;
}"""


@contextmanager
def launch():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@contextmanager
def watched_page(browser, origin, **options):
    """Open a page that must log no error, run no foreign code, and ask only this origin."""
    page = browser.new_page(**{"viewport": {"width": 1000, "height": 640}, **options})
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    page.add_init_script(NOTE_TEXTS)
    faults = []
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("console", lambda line: HARMLESS_LOGS.search(line.text) or faults.append(line))
    page.on("request", lambda r: r.url.startswith(("data:", origin)) or faults.append(r))
    yield page
    page.close()
    assert not faults, faults


def drawing(area):
    """Return the canvas of the map in this part of a page, once it has settled."""
    expect(area.locator(".sheet")).to_have_attribute("aria-busy", "false")
    return area.locator(".drawing")


def picture(area):
    return drawing(area).evaluate("canvas => canvas.toDataURL()")


def texts(area):
    """Map each text that is drawn on the map to its pixel."""
    return dict(drawing(area).evaluate("canvas => canvas.texts"))


def pixels_of(area, colour):
    return drawing(area).evaluate(COUNT_PIXELS, list(bytes.fromhex(colour)))


def overflow_px(page):
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
