"""The pictures of real output in the README and docs/reports.md. Needs the `test` extra, and Chromium on PATH."""

import io
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI

import autotune
from autotune.views.screens.run import run_screen
from autotune.views.terminal import render

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs/images"
TERMINAL_COLUMNS = 120
TERMINAL = """<style>{stylesheet}</style>
<pre style="display: inline-block; margin: 0; padding: 14px; color: {foreground}; background: {background};
font: 13px/1.3 'DejaVu Sans Mono', monospace">{code}</pre>"""


def terminal(page: Page) -> None:
    out = Path("autotune-results")
    console = Console(
        file=io.StringIO(), record=True, width=TERMINAL_COLUMNS, force_terminal=True, markup=False, highlight=False
    )
    console.print("$ autotune run --budget 500", style="bold green")
    render(console, run_screen(autotune.run(out=out), out, is_example=True, with_mlir=False))
    page.set_content(console.export_html(theme=MONOKAI, code_format=TERMINAL))
    page.locator("pre").screenshot(path=IMAGES / "run.png")


def report(page: Page) -> None:
    llama = ROOT / "experiments/examples/llama-3.1-8b/config.json"
    autotune.sweep(llama, out="llama", board="p150", search=autotune.SearchSettings(explore="placement"))
    autotune.report("llama", out="llama.html")
    page.goto(Path("llama.html").resolve().as_uri())
    page.wait_for_selector(".main-svg")
    page.screenshot(path=IMAGES / "report.png")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for draw in (terminal, report):
            draw(browser.new_page(offline=True, viewport={"width": 1280, "height": 1000}))
