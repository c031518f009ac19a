"""The page's figures follow from each other, and the terminal, Markdown and the sweep's screen give the same ones."""

import base64
import gzip
import io
import json
import re
from random import Random

import polars as pl
import pytest
from rich.console import Console

from autotune import read_sweep, report
from autotune.views.screens.sweep import sweep_screen
from autotune.views.terminal import render
from tests.result_folders import edited

UNITS_NS = {"µs": 1e3, "ms": 1e6, "s": 1e9}
TIME = r"(-?[\d,.]+) (µs|ms|s)\b"
ROUNDING = 1e-3  # of four digits, on both sides of an equation

pytestmark = pytest.mark.slow


def times_ns(text):
    """The times in a text, without the ranges that stand in brackets."""
    found = re.findall(TIME, re.sub(r"\([^()]*\)", "", text))
    return [float(figure.replace(",", "")) * UNITS_NS[unit] for figure, unit in found]


def ratios(text):
    return [float(figure.replace(",", "")) for figure in re.findall(r"([\d,]+\.\d\d)x\b", text)]


def on_screen(blocks):
    console = Console(file=io.StringIO(), width=400)
    render(console, blocks)
    return " ".join(console.file.getvalue().split())


def page_models(page):
    packed = re.search(r'id="data"[^>]*>([^<]*)<', page.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))["models"]


def check_sums(model):
    """As a reader with a calculator would, from the page's own words."""
    said = [block["text"] for block in model["headline"]]
    total = next(text for text in said if re.match("Predicted matmul time|  The tuned calls", text))
    before_ns, after_ns = times_ns(total)
    saved_ns = next((times_ns(text)[0] for text in said if "That saves" in text), 0)
    slack_ns = ROUNDING * (before_ns + after_ns)
    assert before_ns - after_ns == pytest.approx(saved_ns, abs=slack_ns)
    assert ratios(total)[0] == pytest.approx(before_ns / after_ns, rel=ROUNDING, abs=0.011)
    sums_ns = dict.fromkeys(("before", "after", "saved"), 0)
    for cells in (layer["cells"] for layer in model["layers"]):
        before, after, saved = (sum(times_ns(cells[name])) for name in sums_ns)
        assert before - after == pytest.approx(saved, abs=ROUNDING * (before + after))
        assert ratios(cells["speed-up"]) == [pytest.approx(before / after, rel=ROUNDING, abs=0.011)]
        assert int(cells["share of after"][:-1]) == pytest.approx(100 * after / after_ns, abs=0.6)
        sums_ns = {name: ns + sum(times_ns(cells[name])) for name, ns in sums_ns.items()}
    assert list(sums_ns.values()) == pytest.approx([before_ns, after_ns, saved_ns], abs=slack_ns)
    for layer in model["layers"]:
        calls = dict(layer["blocks"][0]["items"])["Calls"]
        each_ns = [int(calls.split(", ")[0].replace(",", "")) * ns for ns in times_ns(calls)]
        assert each_ns == pytest.approx(times_ns(f"{layer['cells']['before']} {layer['cells']['after']}"), rel=ROUNDING)
    return before_ns, after_ns, saved_ns


def check_outputs(folder, page):
    result = report(folder, out=page, top=100)
    terminal, swept = on_screen(result.blocks), on_screen(sweep_screen(read_sweep(folder)))
    models = page_models(page)
    for model, total in zip(models, read_sweep(folder).totals.to_dicts(), strict=True):
        stored_ns = [total["baseline_ns"], total["predicted_ns"], total["saved_ns"]]
        assert check_sums(model) == pytest.approx(stored_ns, rel=ROUNDING)
        for block in (block for block in model["headline"] if block["style"] != "aside"):
            assert all(block["text"].strip() in output for output in (terminal, swept, result.markdown))
        for layer in model["layers"]:
            assert " ".join(filter(None, list(layer["cells"].values())[:-1])) in terminal
    return models


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["model", "branching", "alternatives"])
def test_any_counts_and_measurements_add_up_alike_everywhere(name, seed, request, tmp_path):
    random = Random(f"{name} {seed}")

    def remeasured(layers):
        counts = pl.Series(random.choices(range(1, 5000), k=layers.height))
        factors = pl.Series(random.choices([1.0, 0.3, 2.02, 40.0], k=layers.height))
        return layers.with_columns(
            pl.col("before_ns", "after_ns", "alone_ns") * factors,
            pl.col("^saved_.*ns$") * factors * counts,
            pl.col("count") * counts,
            measured_ns=pl.when(factors != 1).then(pl.col("before_ns") * factors).otherwise("measured_ns"),
        )

    folder = edited(request.getfixturevalue(name), tmp_path / "out", remeasured, tables="layers.parquet")
    check_outputs(folder, tmp_path / "page.html")


def test_the_changes_add_up_to_the_headline(model, branching, tmp_path):
    for folder in (model, branching):
        (shown,) = check_outputs(folder, tmp_path / "page.html")
        headings = [at for at, block in enumerate(shown["changes"]) if block.get("style") == "heading"]
        cards = [block for block in shown["changes"][: [*headings, None][1]] if "summary" in block]
        savings_ns = []
        for card in cards:
            saved_ns, before_ns, after_ns = times_ns(card["summary"])
            calls = int(re.search(r": (\d+) call", card["summary"])[1])
            assert calls * (before_ns - after_ns) == pytest.approx(saved_ns, abs=2 * ROUNDING * calls * before_ns)
            savings_ns.append(saved_ns)
        assert len(cards) > 1 and savings_ns == sorted(savings_ns, reverse=True)
        assert sum(savings_ns) == pytest.approx(check_sums(shown)[2], rel=ROUNDING)


def test_the_whole_models_time_is_its_kinds_of_op_and_gains_what_the_tuned_calls_save(whole, tmp_path):
    prefill, decode = check_outputs(whole, tmp_path / "page.html")
    for shown in (prefill, decode):
        lead, *details = (block["text"] for block in shown["headline"])
        (before_ns, after_ns), (tuned_ns, _, saved_ns) = times_ns(lead), check_sums(shown)
        assert lead.startswith("Predicted model time") and tuned_ns < before_ns
        assert before_ns - after_ns == pytest.approx(saved_ns, abs=2 * ROUNDING * before_ns)
        assert ratios(lead)[0] == pytest.approx(before_ns / after_ns, abs=0.011)
        assert int(re.search(r"(\d+)% of it", " ".join(details))[1]) == pytest.approx(
            100 * tuned_ns / before_ns, abs=0.6
        )
        kinds = {column["title"]: " ".join(column["cells"]) for column in shown["ops"][0]["columns"]}
        assert [sum(times_ns(kinds[when])) for when in ("before", "after")] == pytest.approx(
            [before_ns, after_ns], rel=ROUNDING
        )
    rates = re.search(r"([\d,.]+) -> ([\d,.]+) tokens a second", " ".join(details)).groups()
    assert [float(rate.replace(",", "")) for rate in rates] == pytest.approx(
        [1e9 / before_ns, 1e9 / after_ns], rel=ROUNDING
    )
    assert "tokens" not in str(prefill["headline"])


def test_an_older_profile_has_one_basis_too(profiled, tmp_path):
    (shown,) = check_outputs(profiled, tmp_path / "page.html")
    assert shown["changes"] == []
