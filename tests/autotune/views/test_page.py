"""The HTML page, in headless Chromium."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

from autotune import SearchSettings
from autotune.api.report import report
from autotune.readers.ttnn_text import read_recorded
from autotune.support.text import printable
from autotune.support.units import duration
from autotune.tables.rows import read_row
from cost_models.plans.layouts import Layout
from cost_models.problem.hardware import known_board
from cost_models.vocabulary import Memory
from harness.mock_ttnn import call_on, run_calls
from tests.result_folders import HOSTILE_NAMES, edited, multiplied

CHARTS = ("savings", "roofline", "cycles", "front", "errors", "search")
PATIENCE_MS = 60_000

N150 = known_board("n150")
EACH_CALL = """() => [...configs.options].map((option) => {
    configs.value = option.value;
    configs.dispatchEvent(new Event("change"));
    return [option.text, document.getElementById("copy").hidden ? "" : call.textContent];
})"""

pytestmark = pytest.mark.slow


def traces(page, chart):
    return page.evaluate("id => document.getElementById(id).data", chart)


def listed(page):
    return page.locator("#list tbody td:first-child").all_text_contents()


def option_of(page, role):
    return page.locator("#configs option", has_text=re.compile(rf"\b({role})\b")).get_attribute("value")


def cores(page, operand, kind):
    squares = page.locator(f"[data-operand={operand}] rect.{kind}")
    return {
        tuple(each) for each in squares.evaluate_all("all => all.map(r => [r.x, r.y].map(v => v.baseVal.value | 0))")
    }


def test_the_charts_hold_the_stored_figures(opened, model):
    page, result = opened(model, workload="up"), report(model)
    (total,), layers = result.totals.to_dicts(), result.table.sort("saved_ns", descending=True, maintain_order=True)
    for name in ("before_ns", "after_ns", "saved_ns"):
        assert duration(total[name]) in page.inner_text("#headline")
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

    page.select_option(
        "#configs", option_of(page, "ran")
    )  # mcast_2d on 2x2: the left column sends A, and the top row B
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
        page.select_option("#configs", option_of(page, "ran|guessed"))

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


def test_a_phase_with_nothing_to_tune_has_its_time_on_the_page(opened, model, tmp_path):
    def with_phase(ops):
        ops = ops.drop_nulls("before_ns")
        step = ops.head(1).with_columns(after_ns="before_ns", tuned=False, scenario=pl.lit("trace 2"))
        return pl.concat([ops, step]).with_columns(whole_model=True)

    page = opened(edited(model, tmp_path / "out", with_phase, tables="ops.parquet"))
    expect(page.get_by_text(re.compile(r"time of trace 2: \d.*with no call to tune"))).to_be_visible()


def test_each_run_board_and_scenario_can_be_chosen(opened, alternatives, single):
    page, totals = opened(alternatives, single), report(alternatives, single).totals
    assert "Unmatched layers" in page.inner_text("#alternatives")
    assert page.locator("#models option").count() == totals.height == 5
    for place in (3, 4):
        page.select_option("#models", index=place)
        assert duration(totals["after_ns"][place]) in page.inner_text("#headline")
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
    page.click("th[data-key=after_total_ns] button")
    longest = layers.sort("after_total_ns", descending=True, maintain_order=True)["name"].to_list()
    assert listed(page) == longest[:15]
    page.click("#next")
    assert listed(page) == longest[15:30]
    page.locator("#list tbody button").first.click()
    page.click("#previous")
    page.go_back()
    expect(page.locator("#range")).to_have_text("16\N{EN DASH}30 of 2,000", timeout=PATIENCE_MS)
    page.click("th[data-key=title] button")
    assert listed(page) == [f"block.{number}" for number in range(15)]
    page.fill("#filter", "BLOCK.1999 64x64")
    assert listed(page) == ["block.1999"]
    page.locator("#list tbody button").press("Enter")
    assert page.inner_text("#detail-name") == "block.1999"
    assert page.text_content("#cfg-line") == layers.filter(name="block.1999")["cfg_line"].item()
    page.fill("#filter", "no such layer")
    assert (listed(page), page.inner_text("#range")) == ([], "No layer matches")


def focused(page):
    return page.evaluate("document.activeElement.textContent")


def copied(page):
    page.wait_for_selector("#copied:text-is('Copied')")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_first_screen_leads_to_a_call_that_is_the_chosen_config(opened, model):
    page = opened(model)
    change = pl.read_parquet(model / "changes.parquet").row(0, named=True)
    first = report(model).table.row(by_predicate=pl.col("name") == change["name"], named=True)
    card = page.locator("#changes article").first
    assert page.locator("#headline").bounding_box()["y"] < card.bounding_box()["y"] < 450
    card.locator("summary").click()
    card.get_by_text("Copy the code").click()
    expect(card).to_contain_text("Copied", timeout=PATIENCE_MS)
    assert page.evaluate("navigator.clipboard.readText()") == change["code"]
    card.get_by_text("Open").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")  # from the layer's name, past the menu, to the copy button
    assert page.inner_text("#detail-name") == first["name"]
    assert read_recorded(copied(page)).cells["in0_block_w"] == first["in0_block_w"]

    page.click("#list button:text-is('up')")
    page.select_option("#configs", option_of(page, "ran"))
    page.click("#copy")
    assert read_recorded(copied(page)).cells.items() >= {"grid_x": 2, "in0_block_w": 1, "per_core_n": 16}.items()
    assert "per_core=4x16" in page.text_content("#cfg-line")
    assert all(word in page.inner_text("#facts") for word in ("Evidence", "Predicted error", "every ttnn from"))


def test_other_numerics_are_said_first_and_every_config_states_its_own(opened, narrower):
    page, best = opened(narrower), pl.read_parquet(narrower / "best.parquet").row(0, named=True)
    assert f"b_dtype bf16 -> {best['b_dtype']}" in page.locator("#headline p").nth(1).inner_text()
    assert f"--b-dtype {best['b_dtype']}" in page.text_content("#command")
    for option in page.locator("#configs option").all_text_contents():
        assert re.search(r": [\d.]+ µs\*?, .* \w+/\w+/\w+ (Lo|Hi)Fi.*, error [\d.]+%$", option)

    for chart in ("front", "errors"):
        front, before = traces(page, chart)[0], page.inner_text("#call")
        page.locator(f"#{chart}").scroll_into_view_if_needed()
        page.locator(f"#{chart} .trace").first.locator(".point").last.click(force=True)
        expect(page.locator("#configs")).to_have_value(str(front["customdata"][-1]), timeout=PATIENCE_MS)
        assert page.inner_text("#call") != before and "in0_block_w" in front["hovertext"][-1]


def star_centre(page, chart):
    star = page.locator(f"#{chart} .trace").nth(-2).locator(".point")
    star.scroll_into_view_if_needed()
    box = star.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_click_on_the_star_chooses_the_winner_and_shows_its_call(opened, single):
    page = opened(single)
    for chart in ("front", "errors"):
        ticks = page.locator(f"#{chart} .xtick text").all_text_contents()
        assert len(set(ticks)) == len(ticks) > 1
        for offset in (-4, 4):  # runners-up are a little slower, and so lie just above it
            page.select_option("#configs", index=1)
            x, y = star_centre(page, chart)
            page.mouse.click(x, y + offset)
            expect(page.locator("#configs")).to_have_value("0", timeout=PATIENCE_MS)
            expect(page.locator("#call")).to_be_in_viewport()
            page.wait_for_timeout(350)  # Plotly takes two quick clicks for a double click


def test_a_click_that_comes_sooner_than_the_hover_is_not_lost(opened, single):
    page = opened(single)
    page.select_option("#configs", index=1)
    x, y = star_centre(page, "front")
    page.clock.pause_at("2100-01-01")  # Plotly hovers at most once in 50 ms, and now those never pass
    page.mouse.move(x + 30, y - 100)
    page.mouse.click(x, y)
    assert page.input_value("#configs") == "0"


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

    for part in ("layer", "config", "model"):
        page.evaluate("address => { location.hash = address }", f"{part}=999")
        expect(page.locator("#missing")).to_contain_text(f"no {part} 999", timeout=PATIENCE_MS)
        expect(page.locator("#detail")).to_be_hidden()
    page.click("#list button:text-is('up')")
    assert page.locator("#missing").is_hidden() and page.inner_text("#detail-name") == "up"


def test_the_list_works_by_keyboard_and_the_focus_follows(opened, model):
    page = opened(model)
    names = listed(page)
    page.locator("#list thead button:visible").last.focus()
    for key, name in (("Tab", names[0]), ("ArrowDown", names[1]), ("Tab", names[2]), ("Shift+Tab", names[1])):
        page.keyboard.press(key)
        assert focused(page) == name
    page.keyboard.press("Space")
    assert (page.evaluate("document.activeElement.id"), focused(page)) == ("detail-name", names[1])
    assert {"Calls", "Saves", "L1"} <= set(page.locator("#layer-facts dt").all_text_contents())
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.closest('tr').cells[0].textContent") == names[1]
    page.locator("th[data-key=title] button").press("Enter")
    assert (listed(page), focused(page)) == (sorted(names), "layer")


def test_a_narrow_or_dark_window_stays_readable(opened, model):
    page = opened(model)
    for width in (1280, 600, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
        for title in page.locator("#list th button").all():
            title.press("Enter")
            expect(title).to_be_in_viewport(ratio=0.9)
        expect(page.locator("#list th").first).to_be_in_viewport()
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


def test_the_flow_follows_the_tensors_and_its_moves_add_up_to_the_headline(opened, branching):
    page, (total,) = opened(branching), report(branching).totals.to_dicts()
    steps = page.locator("#flow button")
    names = steps.locator("b").all_text_contents()
    edges = page.locator("#flow-edges g").evaluate_all("all => all.map(g => [+g.dataset.from, +g.dataset.to])")
    assert {(names[source], names[target]) for source, target in edges} == {
        ("first", "gate"),
        ("first", "up"),
        ("gate", "down"),
    }
    moves_us = [float(re.match(r"Moves: ([\d.]+) µs", text)[1]) for text in page.locator(".moves").all_text_contents()]
    assert moves_us and sum(moves_us) * 1000 == pytest.approx(total["move_ns"], rel=0.001)
    assert f"{duration(total['move_ns'])} for moves" in page.inner_text("#headline")
    steps.nth(3).press("Enter")
    assert page.inner_text("#detail-name") == "down"


def test_every_call_that_the_page_offers_runs_on_the_mock(opened, toolchain, swept):
    hazard = {"family": "mcast_1d_in0", "grid_x": 2, "grid_y": 1, "per_core_m": 1, "per_core_n": 6, "in0_block_w": 3}
    rows = [
        {"name": "gate", "m": 32, "k": 1024, "n": 4096, "activation": "silu", "bias": 1},
        {"name": "scores", "m": 64, "k": 64, "n": 128, "batch": 4, "b_batched": 1},
        {"name": "illegal", "m": 32, "k": 64, "n": 384, **hazard},
    ]
    folder = swept("calls", rows, search=SearchSettings(budget=30, explore=("placement", "numerics"), max_error=0.03))
    page, calls, withheld = opened(folder), {}, []
    for row in rows:
        page.click(f"#list button:text-is('{row['name']}')")
        offered = page.evaluate(EACH_CALL)
        withheld += [label for label, call in offered if not call]
        workload = read_row(row).workload
        layouts = {name: Layout(memory=Memory.DRAM_INTERLEAVED) for name in workload.tensors}
        calls |= {call: call_on(workload, N150, layouts, call, traced=False) for _, call in offered if call}
    outcomes = run_calls(toolchain.ttnn_python, N150, list(calls.values()))
    assert len(calls) > 20 and any(label.startswith("ran") for label in withheld)
    assert [(call, each) for call, each in zip(calls, outcomes, strict=True) if not each.out_is_placed] == []


def test_attention_is_a_layer_like_any_other(opened, attending):
    page, best = opened(attending, workload="sdpa"), pl.read_parquet(attending / "best.parquet").filter(name="sdpa")
    assert f"q_chunk_size={best['q_chunk'].item()}" in page.inner_text("#call")
    assert "q_chunk" in page.inner_text("#knobs") and page.locator("#cores-card").is_hidden()
    assert not re.search("(?i)nonex|null|undefined|NaN", page.inner_text("main"))
    page.click("#list button:text-is('down')")
    assert page.locator("#cores-card").is_visible()


def test_a_folder_of_format_1_gets_a_page_with_calls(opened, profiled):
    page = opened(profiled)
    assert "ttnn." in page.inner_text("#call")
    expect(page.locator("#errors-card")).to_be_hidden()
