"""The picture of optuna-dashboard in docs/search.md. Needs the `test` extra, and Chromium on PATH."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from wsgiref.simple_server import make_server

import optuna_dashboard
from playwright.sync_api import sync_playwright

import autotune
from cost_models import Workload
from experiments.pages import ROOT

LAYER = Workload(m=32, k=4096, n=4096)
SEARCH = autotune.SearchSettings(target="metalium", explore="numerics", max_error=0.03, budget=150)


def main() -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        journal = Path(folder, "study.log")
        autotune.run(LAYER, board="n150", search=SEARCH, storage=journal)
        with make_server("127.0.0.1", 0, optuna_dashboard.wsgi(str(journal))) as server:
            Thread(target=server.serve_forever, daemon=True).start()
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 1130})
            page.route(
                lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort()
            )  # its web fonts
            page.goto(f"http://127.0.0.1:{server.server_port}/dashboard/studies/0", timeout=0)
            page.wait_for_function("document.querySelectorAll('.scatterlayer .point').length > 100", timeout=300_000)
            page.screenshot(path=ROOT / "docs/images/dashboard.png", timeout=300_000)
            server.shutdown()


if __name__ == "__main__":
    main()
