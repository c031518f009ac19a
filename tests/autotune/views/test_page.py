"""The HTML page, in headless Chromium."""

import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from autotune import SearchSettings, run
from autotune.api.report import report
from autotune.readers.ttnn_text import ttnn_cells
from autotune.support.text import printable
from autotune.support.units import duration
from cost_models import Workload
from tests.result_folders import HOSTILE_NAMES, multiplied

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
CHARTS = ("savings", "roofline", "cycles", "front", "errors", "search")
CLIPBOARD = ["clipboard-read", "clipboard-write"]
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report offline. Any error or warning, and any request but for the page itself, fails the test."""
    problems, page, path = [], browser.new_page(offline=True, permissions=CLIPBOARD), tmp_path / "report.html"
    page.set_default_timeout(PATIENCE_MS)
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))

    def open_report(*folders, **options):
        report(*folders, **options, out=path)
        page.goto(path.as_uri())
        page.wait_for_selector("main[data-ready]")
        return page

    yield open_report
    page.close()
    assert problems == []


def traces(page, chart):
    return page.evaluate("id => document.getElementById(id).data", chart)


def listed(page):
    return page.locator("#list tbody td:nth-child(2)").all_text_contents()


def cores(page, operand, kind):
    squares = page.locator(f"[data-operand={operand}] rect.{kind}")
    return {
        tuple(each) for each in squares.evaluate_all("all => all.map(r => [r.x, r.y].map(v => v.baseVal.value | 0))")
    }


def test_the_charts_hold_the_stored_figures(opened, model):
    page, result = opened(model, workload="up"), report(model)
    (total,), layers = result.totals.to_dicts(), result.table.sort("saved_ns", descending=True, maintain_order=True)
    for name in ("predicted_ns", "predicted_high_ns", "baseline_ns", "saved_ns", "measured_ns"):
        assert duration(total[name]) in page.inner_text("#figures")
    assert "1 layer failed" in page.inner_text("#notes")
    assert "m is 0" in page.inner_text("#left-out")
    for chart in CHARTS:
        assert page.locator(f"#{chart} .point").count() > 0

    tuned, saved, _ = traces(page, "savings")
    assert saved["x"][0] / tuned["x"][0] == pytest.approx(layers["saved_ns"][0] / layers["after_total_ns"][0])

    roof, points, *_ = traces(page, "roofline")
    assert max(roof["y"]) == pytest.approx(131, abs=0.1)  # Tenstorrent's HiFi2 figure for 64 cores at 1 GHz
    assert all(
        tflops <= min(131.1, intensity * 0.288) for intensity, tflops in zip(points["x"], points["y"], strict=True)
    )

    up = layers.row(by_predicate=pl.col("name") == "up", named=True)
    assert sum(term["x"][0] for term in traces(page, "cycles")) == pytest.approx(up["predicted_ns"], abs=10)

    front = pl.read_parquet(model / "candidates.parquet").filter(role="front", n=1024)
    assert traces(page, "front")[0]["x"] == (front["buffer_bytes"] / 1024).to_list()

    best_so_far = traces(page, "search")[-1]["y"]
    times = pl.read_parquet(model / "trials.parquet").filter(workload_id=front["workload_id"][0])["predicted_ns"]
    assert best_so_far[:-1] == pytest.approx((times.drop_nulls().cum_min() / 1000).to_list(), abs=0.001)

    page.select_option("#configs", label="ran")  # mcast_2d on 2x2: the left column sends A, and the top row B
    assert (cores(page, "A", "sender"), cores(page, "A", "working")) == ({(0, 0), (0, 1)}, {(1, 0), (1, 1)})
    assert (cores(page, "B", "sender"), cores(page, "B", "working")) == ({(0, 0), (1, 0)}, {(0, 1), (1, 1)})
    assert len(cores(page, "A", "idle")) == 60

    names = [label.strip() for label in page.locator("#savings .ytick text").all_text_contents()]
    page.locator("#savings .point").nth(names.index("down")).click(force=True)
    expect(page.locator("#detail-name")).to_have_text("down", timeout=PATIENCE_MS)


def test_every_familys_cores_are_drawn(opened, swept):
    shape = {"m": 256, "k": 256, "n": 256}
    sharded = {"a_memory": "l1_width_sharded", "b_memory": "dram_width_sharded", "out_memory": "l1_width_sharded"}
    in_l1 = dict.fromkeys(sharded, "l1_interleaved")
    rows = [
        {"name": "chains", **shape, "family": "minimal", "grid_x": 4, "grid_y": 2},
        {"name": "alone", **shape, **in_l1, "family": "multicore"},
        {"name": "banks", **shape, "m": 32, **sharded, "a_shard_cores": 8, "family": "dram_sharded"},
    ]
    page = opened(swept("families", rows))

    def open_what_ran(name):
        page.click(f"#list button:text-is('{name}')")
        page.select_option(
            "#configs",
            page.locator("#configs option", has_text=re.compile(r"\b(ran|guessed)\b")).get_attribute("value"),
        )

    open_what_ran("chains")
    assert [page.locator(f"[data-operand={name}] .tip").count() for name in "AB"] == [2 * 3, 4 * 1]
    open_what_ran("alone")
    assert (len(cores(page, "A", "reader")), page.locator("#cores .group").count()) == (64, 0)
    assert "triangle-right" in str(traces(page, "roofline"))
    open_what_ran("banks")
    assert "beside the DRAM banks" in page.inner_text("#cores-caption")
    assert "send in turn" in page.inner_text("[data-operand=A]")


def test_names_stay_text(opened, hostile):
    page = opened(hostile)
    assert page.inner_text("h1") == hostile.name
    assert sorted(listed(page)) == sorted(map(printable, HOSTILE_NAMES))
    assert HOSTILE_NAMES[0] in page.inner_text("#left-out")
    labels = [label[:10] for label in page.locator("#savings .ytick text").all_text_contents()]
    assert sorted(label.strip() for label in labels) == sorted(name[:10].strip() for name in listed(page))
    hovered = []
    for place, name in enumerate(listed(page)):
        page.evaluate("place => Plotly.Fx.hover('savings', [{curveNumber: 0, pointNumber: place}])", place)
        page.locator("#list tbody tr").nth(place).click()
        assert page.text_content("#detail-name") == name
        hovered += page.locator("#savings .hovertext").all_text_contents()
    assert any("<b>h</b> www.example.com &lt;" in text for text in hovered)
    assert page.locator("img, main a, h1 *").count() == 0
    assert page.evaluate("window.ran") is None


def test_each_run_board_and_scenario_can_be_chosen(opened, alternatives, single):
    page, totals = opened(alternatives, single), report(alternatives, single).totals
    assert "Unmatched layers" in page.inner_text("#alternatives")
    assert page.locator("#models option").count() == totals.height == 5
    for place in (3, 4):
        page.select_option("#models", index=place)
        assert duration(totals["predicted_ns"][place]) in page.inner_text("#figures")
        assert totals["device"][place] in page.inner_text("#detail-description")
    assert "256x512x1024" in page.inner_text("#detail-description")


def test_a_sweep_with_nothing_tuned_gets_a_page_too(opened, all_failed):
    page = opened(all_failed)
    assert "no plan fits" in page.inner_text("#left-out")
    expect(page.locator("#detail")).to_be_hidden()


def test_two_thousand_workloads_stay_usable(opened, hostile, tmp_path):
    folder = multiplied(hostile, tmp_path / "large", 400)
    page, layers = opened(folder), report(folder).table
    assert page.inner_text("#range").endswith(" of 2,000")
    assert page.locator("*").count() < 6000  # the roofline's points, and one workload's details
    page.click("th[data-key=total_ns] button")
    longest = layers.sort("total_ns", descending=True, maintain_order=True)["name"].to_list()
    assert listed(page) == longest[:15]
    page.click("#next")
    assert listed(page) == longest[15:30]
    page.click("th[data-key=name] button")
    assert listed(page) == [f"block.{number}" for number in range(15)]
    page.fill("#filter", "BLOCK.1999 64x64")
    assert listed(page) == ["block.1999"]
    page.locator("#list tbody button").press("Enter")
    assert page.inner_text("#detail-name") == "block.1999"
    assert page.inner_text("#cfg-line") == layers.filter(name="block.1999")["cfg_line"].item()
    page.fill("#filter", "no such layer")
    assert (listed(page), page.inner_text("#range")) == ([], "No layer matches")


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def copied(page):
    page.wait_for_selector("#copied:text-is('Copied')")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_first_screen_leads_to_a_call_that_is_the_chosen_config(opened, model):
    page = opened(model)
    first = report(model).table.sort("saved_ns")[-1].row(0, named=True)
    answers = page.locator("#answers")
    assert first["name"] in answers.inner_text() and answers.bounding_box()["y"] < 200
    answers.get_by_role("button").press("Enter")
    page.keyboard.press("Enter")  # the focus has moved to the copy button
    assert page.inner_text("#detail-name") == first["name"]
    assert ttnn_cells(copied(page))["in0_block_w"] == first["in0_block_w"]

    page.click("#list button:text-is('up')")
    page.select_option("#configs", label="ran")
    page.click("#copy")
    assert ttnn_cells(copied(page)).items() >= {"grid_x": 2, "in0_block_w": 1, "per_core_n": 16}.items()
    assert "per_core=4x16" in page.inner_text("#cfg-line")
    assert all(word in page.inner_text("#facts") for word in ("Evidence", "Predicted error", "every ttnn from"))


@pytest.mark.parametrize("chart", ["front", "errors"])
def test_a_point_of_a_front_can_be_chosen(opened, chart, tmp_path):
    search = SearchSettings(budget=40, explore="numerics")
    run(Workload(m=256, k=512, n=1024), search=search, out=tmp_path / "run")
    page = opened(tmp_path / "run")
    front = traces(page, chart)[0]
    before = page.inner_text("#call")
    page.locator(f"#{chart}").scroll_into_view_if_needed()
    page.locator(f"#{chart} .trace").first.locator(".point").last.click(force=True)
    expect(page.locator("#configs")).to_have_value(str(front["customdata"][-1]), timeout=PATIENCE_MS)
    assert page.inner_text("#call") != before
    assert "in0_block_w" in front["hovertext"][-1]


def test_the_address_holds_the_layer_the_config_and_the_filter(opened, model):
    page = opened(model)
    page.click("#list button:text-is('head')")
    page.click("#list button:text-is('down')")
    page.select_option("#configs", index=1)
    page.fill("#filter", "dow")
    call = page.inner_text("#call")
    page.reload()
    page.wait_for_selector("main[data-ready]")
    assert (page.inner_text("#detail-name"), page.inner_text("#call"), listed(page)) == ("down", call, ["down"])
    page.go_back()
    page.go_back()
    expect(page.locator("#detail-name")).to_have_text("head", timeout=PATIENCE_MS)


def test_the_list_works_by_keyboard_and_keeps_the_focus(opened, model):
    page = opened(model)
    names = listed(page)
    page.locator("#list thead button:visible").last.focus()
    for key, name in (("Tab", names[0]), ("ArrowDown", names[1]), ("Tab", names[2]), ("Shift+Tab", names[1])):
        page.keyboard.press(key)
        assert focused(page) == name
    page.keyboard.press("Space")
    assert (page.inner_text("#detail-name"), focused(page)) == (names[1], names[1])
    page.locator("th[data-key=name] button").press("Enter")
    assert (listed(page), focused(page)) == (sorted(names), "layer")


def test_a_narrow_or_dark_window_stays_readable(opened, model):
    page = opened(model)
    for width in (1024, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        assert page.locator("#list").bounding_box()["width"] < width
        assert page.locator("th[data-key=saved_ns]").is_visible()
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("ids => ids.every(id => window[id].layout.paper_bgcolor === '#1a202a')", arg=CHARTS)


def test_one_layer_is_followed_across_two_boards(opened, model, other_board):
    page = opened(model, other_board)
    assert re.search(r"(model|other) is predicted to be 1?\d\.\d\dx as fast as", page.inner_text("#alternatives"))
    page.click("#list button:text-is('head')")
    page.select_option("#models", index=1)
    assert page.inner_text("#detail-name") == "lm_head"


def test_long_names_that_begin_alike_are_told_apart(opened, swept):
    prefix = "model.language_model.decoder.transformer.layers"
    rows = [{"name": f"{prefix}.{place}.mlp", "m": 64, "k": 64, "n": 64 * place} for place in range(1, 5)]
    page = opened(swept("long", rows))
    assert len(set(page.locator("#savings .ytick text").all_text_contents())) == 4


def test_the_flow_shows_each_layers_layouts_and_opens_it(opened, model):
    page = opened(model)
    steps = page.locator("#flow button")
    assert steps.locator("b").all_text_contents() == ["up", "gate", "down", "head"]
    assert all(word in steps.nth(2).inner_text() for word in ("A: dram_interleaved", "Out: dram_interleaved", "L1: "))
    steps.nth(2).press("Enter")
    assert page.inner_text("#detail-name") == "down"


def test_a_folder_of_format_1_gets_a_page_with_calls(opened):
    page = opened(Path(__file__).parents[2] / "samples/v1/profile_sweep")
    assert "ttnn." in page.inner_text("#call")
    expect(page.locator("#errors-card")).to_be_hidden()
