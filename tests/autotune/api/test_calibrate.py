import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from threadpoolctl import threadpool_info, threadpool_limits

from autotune.api.calibrate import MAX_TIMINGS, calibrate
from autotune.api.predict import predict
from autotune.results.calibration_files import load_calibration, save_calibration
from cost_models.cycles.calibration import SHIPPED
from cost_models.cycles.constants import ABOUT
from cost_models.errors import InputError
from cost_models.vocabulary import ChipName, Family

SAMPLE = Path(__file__).parents[2] / "samples/v1/calibration.json"
SECOND_SAMPLE = Path(__file__).parents[2] / "samples/v2/calibration.json"
WORMHOLE, BLACKHOLE = ChipName


def layers(count, *, seed=0):
    """Half are decode layers, which DRAM limits, and half are not."""
    generator = random.Random(seed)
    rows = [
        {"m": generator.choice((1024, 2048, 4096)) if place % 2 else 32}
        | {name: 512 * generator.randint(2, 24) for name in "kn"}
        for place in range(count)
    ]
    return pl.DataFrame(rows).with_columns(board=pl.lit("p150"), fidelity=pl.lit("HiFi4"))


def times(table, calibration=None):
    return predict(table, calibration=calibration)["predicted_ns"]


def timed(table, *, factor=1.0, card=None):
    """As a card would that behaves like the calibration `card`, but takes `factor` times as long."""
    return table.with_columns(duration_ns=factor * times(table, card))


def test_it_finds_what_differs_about_a_card_and_leaves_the_rest():
    slow_dram = replace(SHIPPED.constants[BLACKHOLE], dram_read_share=0.6)
    card = replace(SHIPPED, constants={**SHIPPED.constants, BLACKHOLE: slow_dram})
    done = calibrate(timed(layers(60), card=card))
    assert done.overall.before.p90_error > 0.25 > 0.08 > done.overall.after.p90_error
    unseen = layers(20, seed=1)
    assert (times(unseen, done.calibration) / times(unseen, card) - 1).abs().median() < 0.04
    assert done.calibration.constants[WORMHOLE] == SHIPPED.constants[WORMHOLE]
    assert done.calibration.constants[BLACKHOLE].sfpu_step_cycles == SHIPPED.constants[BLACKHOLE].sfpu_step_cycles


def test_the_more_timings_disagree_the_further_it_follows_them():
    unseen = layers(10, seed=1)
    moves = [
        (times(unseen, calibrate(timed(layers(count), factor=1.5)).calibration) / times(unseen)).median()
        for count in (1, 3, 40)
    ]
    assert 1 < moves[0] < 1.15 < moves[1] < 1.4 < moves[2] < 1.55


@pytest.mark.parametrize("factor", [0.92, 1.2])
def test_a_handful_of_timings_teach_a_cards_shift_and_narrow_its_intervals(factor):
    card = calibrate(timed(layers(5), factor=factor)).calibration
    unseen = layers(10, seed=1).with_columns(fidelity=pl.lit("LoFi"), family=pl.lit("minimal"))
    before, after = predict(unseen), predict(unseen, calibration=card)
    assert (after["predicted_ns"] / before["predicted_ns"]).to_list() == pytest.approx([factor] * 10, rel=0.03)
    assert (
        after["predicted_high_ns"] / after["predicted_ns"] < before["predicted_high_ns"] / before["predicted_ns"]
    ).all()
    assert card.card_widths[WORMHOLE] == SHIPPED.card_widths[WORMHOLE]


def test_a_shift_that_the_refit_did_not_follow_widens_the_intervals():
    table = timed(layers(1), factor=1.5)
    predicted = predict(table, calibration=calibrate(table).calibration)
    assert predicted["predicted_ns"][0] < table["duration_ns"][0] < predicted["predicted_high_ns"][0]


def test_the_fit_keeps_blas_to_one_thread(monkeypatch):
    def counting(*arguments, **options):
        threads.extend(pool["num_threads"] for pool in threadpool_info())
        return least_squares(*arguments, **options)

    threads = []
    monkeypatch.setattr("cost_models.fitting.solver.least_squares", counting)
    with threadpool_limits(2):
        calibrate(timed(layers(1)))
    assert set(threads) == {1}


def test_a_mistyped_time_does_little_harm():
    table = timed(layers(8))
    table[0, "duration_ns"] *= 1000
    unseen = layers(10, seed=1)
    assert (times(unseen, calibrate(table).calibration) / times(unseen) - 1).abs().max() < 0.05


def test_timings_of_a_thin_family_stop_it_being_extrapolated():
    table = layers(30).filter(pl.col("m") > 32).with_columns(family=pl.lit("custom"))
    done = calibrate(timed(table, factor=1.1))
    assert set(predict(table)["extrapolated"]) == {1}
    assert set(predict(table, calibration=done.calibration)["extrapolated"]) == {0}
    assert done.calibration.evidence[WORMHOLE, Family.MCAST_2D] == SHIPPED.evidence[WORMHOLE, Family.MCAST_2D]


@pytest.mark.slow
def test_the_command_shows_the_errors_and_writes_a_file_that_other_commands_take(cli):
    timed(layers(30), factor=1.3).drop("board").write_csv("times.csv")
    shown = cli("calibrate", "times.csv", "--board", "p150", "--out", "card.json")
    identity = load_calibration("card.json").identity
    assert shown.exit_code == 0
    assert all(text in shown.stdout for text in ("blackhole", "23.1% ->", "times are now 1.29x", identity))
    assert cli("predict", "times.csv", "--board", "p150", "--calibration", "card.json", "--out", "p.csv").exit_code == 0
    predicted = pl.read_csv("p.csv", schema_overrides={"calibration": pl.String})
    assert set(predicted["calibration"]) == {identity} != {SHIPPED.identity}
    assert (predicted["predicted_ns"] / predicted["duration_ns"]).median() == pytest.approx(1, abs=0.03)

    again = json.loads(cli("calibrate", "times.csv", "--board", "p150", "--calibration", "card.json", "--json").stdout)
    assert (again["started_from"], again["out"], again["after"]["rows"]) == (identity, "calibration.json", 30)
    assert again["before"]["median_error"] < 0.03


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ({"provenance": "modeled"}, "provenance is modeled"),
        ({"provenance": " Derived"}, "provenance is Derived"),
        ({"provenance": "simulator"}, "provenance is simulator"),
        ({"duration_ns": None}, "no duration_ns"),
        ({"duration_ns": "-5"}, "check the unit"),
        ({"duration_ns": "85.2"}, "check the unit"),
        ({"duration_ns": "fast"}, "duration_ns is 'fast'"),
        ({"m": "0"}, "m is 0"),
        ({"guess_contradicted": "1"}, "config was not recorded"),
        ({"op": "copy", "m": None, "k": None, "n": None}, "it is no matmul"),
        ({"family": "cannon"}, "family is 'cannon'"),
    ],
)
def test_a_row_that_cannot_be_used_is_listed_and_has_no_say(cli, cells, reason):
    good = {"name": "[bold]up", "m": "32", "k": "4096", "n": "4096", "duration_ns": "170000", "provenance": "Measured"}
    pl.DataFrame([good, good | {"duration_ns": "900000"} | cells]).write_csv("both.csv")
    shown = cli("calibrate", "both.csv")
    assert "Not used: line 3 ([bold]up)" in shown.stdout and reason in " ".join(shown.stdout.split())
    assert "One shape cannot show" in shown.stdout
    assert load_calibration("calibration.json") == calibrate(pl.DataFrame([good])).calibration

    pl.DataFrame([good | cells]).write_csv("bad.csv")
    refused = cli("calibrate", "bad.csv", "--out", "other.json")
    assert (refused.exit_code, reason in refused.stderr, Path("other.json").exists()) == (2, True, False)


def test_a_simulated_time_is_refused_however_its_header_is_spelled():
    with pytest.raises(InputError, match="provenance is modeled"):
        calibrate(timed(layers(2)).with_columns(Provenance=pl.lit("modeled")))


def test_it_does_not_write_over_its_input_or_into_a_folder(cli):
    timed(layers(2)).write_csv("times.csv")
    text = Path("times.csv").read_text()
    assert "would overwrite" in cli("calibrate", "times.csv", "--out", "./times.csv").stderr
    assert "is a folder" in cli("calibrate", "times.csv", "--out", ".").stderr
    assert Path("times.csv").read_text() == text


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match="at most 20,000"):
        calibrate(pl.DataFrame({"m": [32] * (MAX_TIMINGS + 1)}))


def test_a_profile_is_calibrated_on_unedited(shared):
    """This only reads the file: nothing that is shipped is fitted to a profile."""
    done = calibrate(shared / "profiles/bh_pairformer_2026-08.csv", board="p150")
    assert {chip for chip, _ in done.by_pair} == {BLACKHOLE}
    assert done.overall.after.shapes >= 3


def test_a_calibration_keeps_its_identity_in_a_file_and_in_a_worker(tmp_path):
    save_calibration(SHIPPED, tmp_path / "copy.json", seed=0)
    for copy in (load_calibration(tmp_path / "copy.json"), pickle.loads(pickle.dumps(SHIPPED))):
        assert (copy, hash(copy)) == (SHIPPED, hash(SHIPPED))


def test_the_format_is_no_part_of_the_identity_and_every_constant_is(tmp_path):
    assert load_calibration(damaged(tmp_path / "card.json", ("format_version",), 1)).identity == SHIPPED.identity
    other = load_calibration(damaged(tmp_path / "card.json", ("constants", "wormhole", "sync_ns"), 1234))
    assert other.identity != SHIPPED.identity


def test_a_constant_that_a_file_lacks_is_the_shipped_one(tmp_path):
    calibration = load_calibration(damaged(tmp_path / "card.json", ("constants", "wormhole"), {"sync_ns": 1234}))
    assert calibration.constants[WORMHOLE] == replace(SHIPPED.constants[WORMHOLE], sync_ns=1234)


@pytest.mark.parametrize("path", [SAMPLE, SECOND_SAMPLE], ids=["format 1", "format 2"])
def test_an_older_format_keeps_every_constant_that_the_model_still_has(path):
    stored, opened = json.loads(path.read_text()), load_calibration(path).to_json()
    for chip, shipped in SHIPPED.constants.items():
        assert opened["constants"][chip] == {
            n: stored["constants"][chip].get(n, own) for n, own in vars(shipped).items()
        }
    assert (opened["evidence"], opened["timed_options"]) == (stored["evidence"], stored["timed_options"])
    predicted = predict(layers(10), calibration=path)
    assert (predicted["predicted_high_ns"] / predicted["predicted_ns"]).is_between(1.05, 1.4).all()


def test_a_slow_card_of_the_first_format_is_still_that_much_slower(tmp_path):
    stored = json.loads(SAMPLE.read_text())
    stored["constants"]["blackhole"]["clock_stretch"] *= 1.5
    (tmp_path / "slow.json").write_text(json.dumps(stored))
    assert (times(layers(10), tmp_path / "slow.json") / times(layers(10), SAMPLE)).to_list() == pytest.approx(
        [1.5] * 10
    )
    assert (times(layers(10), SAMPLE) / times(layers(10)) - 1).abs().median() < 0.1


def damaged(path, keys, value):
    stored = inner = SHIPPED.to_json()
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = value
    path.write_text(json.dumps(stored))
    return path


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("format_version",), 99, "format version 99"),
        (("constants",), {}, "it lacks .*wormhole"),
        (("constants", "wormhole", "dram_read_share"), 1.5, "dram_read_share is 1.5, .* from 0.2 to 1"),
        (("constants", "wormhole", "launch_cycles"), float("nan"), "launch_cycles is nan"),
        (("constants", "blackhole", "warp_factor"), 9, "the model has no 'warp_factor'"),
        (("evidence",), {}, r"length >= 1 - at `\$.evidence`"),
        (("evidence",), [], r"got `array` - at `\$.evidence`"),
        (("card_widths", "wormhole"), -1, r">= 0 - at `\$.card_widths"),
        (("stall_widths",), {}, "it lacks"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(tmp_path, keys, value, message):
    with pytest.raises(InputError, match=message):
        load_calibration(damaged(tmp_path / "card.json", keys, value))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=5,
)
PLACES = [
    *((key,) for key in SHIPPED.to_json()),
    ("constants", "wormhole"),
    ("card_widths", "wormhole"),
    ("stall_widths", "wormhole mcast_2d"),
    *(("constants", "wormhole", name) for name in list(ABOUT)[:4]),
    *(("evidence", "wormhole mcast_2d", *name) for name in ((), ("shapes",), ("low_ratio",), ("p90_error",))),
]


@pytest.mark.slow
@given(st.sampled_from(PLACES), JSON, st.none() | st.binary(max_size=30))
def test_any_file_gives_a_working_calibration_or_a_message(tmp_path, keys, value, noise):
    path = damaged(tmp_path / "card.json", keys, value)
    if noise is not None:
        path.write_bytes(noise)
    try:
        calibration = load_calibration(path)
    except InputError as error:
        assert "card.json" in str(error)
    else:
        assert times(pl.DataFrame({"m": [640], "k": [640], "n": [640]}), calibration)[0] > 0
