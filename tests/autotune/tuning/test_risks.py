"""A pick adds no risk, and replaces a call only for a gain that is worth it."""

import json
import random
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import autotune
from autotune import SearchSettings
from autotune.model.picks import Cost, Pick, PickRole
from autotune.search.choosing import replacement, winner
from autotune.tables.rows import read_row
from cost_models import BOARDS, InputError, Workload
from cost_models.evaluation import Speedup
from cost_models.legality.warnings import RISK_NAMES, risks

UP = {"board": "n300", "m": 1024, "k": 4096, "n": 16384, "b_dtype": "bfp8", "fidelity": "LoFi"}
GRID = {"family": "mcast_2d", "grid_x": 8, "grid_y": 8, "in0_block_w": 2, "per_core_m": 4, "per_core_n": 64}
GUARDED = [
    UP | GRID | {"name": "by_subblocks", "subblock_h": 1, "subblock_w": 1},
    UP | GRID | {"name": "by_cores", "n": 8192, "grid_y": 4, "per_core_m": 8, "per_core_n": 32, "subblock_h": 2},
    UP
    | GRID
    | {"name": "by_k_block", "n": 1024, "per_core_n": 4, "in0_block_w": 1, "fp32_acc": 1, "fidelity": "HiFi4"},
    UP | {"name": "by_minimal", "n": 4096, "family": "minimal", "grid_x": 8, "grid_y": 8, "in0_block_w": 1},
]


def risks_of(row):
    return set(risks(read_row(row).case()))


def swept(rows, folder, **options):
    return autotune.sweep(pl.from_dicts(rows, infer_schema_length=None), out=folder, **options)


@pytest.mark.slow
def test_a_guard_is_never_given_up_unless_its_risk_is_allowed(tmp_path):
    own = {row["name"]: risks_of(row) for row in GUARDED}
    safe = swept(GUARDED, tmp_path / "safe").best
    assert all(risks_of(row) <= own[row["name"]] for row in safe.to_dicts()) and safe["changed"].sum()
    bold = swept(GUARDED, tmp_path / "bold", search=SearchSettings(allow="di_dt")).best
    added = set().union(*(risks_of(row) - own[row["name"]] for row in bold.to_dicts()))
    assert added and all(key.startswith("di_dt") for key in added)
    assert bold["saved_ns"].sum() > safe["saved_ns"].sum()


@pytest.mark.slow
def test_calls_that_cannot_be_told_apart_are_all_kept_or_guarded_if_one_is(tmp_path):
    rows = [GUARDED[0], UP | {"name": "plain"}, {"name": "other", "board": "p150", "m": 32, "k": 14336, "n": 4096}]
    result = swept(rows, tmp_path)
    assert result.layers["workload_id"].to_list() == [0, 0, 1]
    assert risks_of(result.best.row(by_predicate=pl.col("workload_id") == 0, named=True)) <= risks_of(GUARDED[0])
    for options, changed in (
        ({"keep": "pl*"}, [0, 0, 1]),
        ({"only": ["plain", "other"]}, [0, 0, 1]),
        ({"only": "by_*"}, [0, 0, 0]),
    ):
        chosen = swept(rows, tmp_path, **options)
        assert chosen.layers["changed"].to_list() == changed
        assert chosen.changes["name"].to_list() == ["other"] * changed[2]
    with pytest.raises(InputError, match=r"--keep 'plane' matches no layer's name; the layers are by_subblocks"):
        swept(rows, tmp_path, keep="plane")


def test_a_sweep_that_changes_nothing_is_a_success(cli):
    pl.DataFrame([{"name": "one", "m": 256, "k": 256, "n": 256}]).write_csv("t.csv")
    done = cli("sweep", "t.csv", "--keep", "*", "--out", "out", "--json")
    assert done.exit_code == 0 and json.loads(done.stdout)["totals"][0]["speedup"] == 1


def test_an_unknown_risk_is_refused_with_the_known_ones(cli):
    assert ", ".join(RISK_NAMES) in cli("run", "--allow", "didt").stderr


def test_the_first_command_has_no_warning_of_its_own_making(cli):
    best = json.loads(cli("run", "--budget", 500, "--json").stdout)["best"]
    assert best["ttnn_version"] == "0.81.1" and best["speedup"] > 1.02
    assert [each["name"] for each in best["findings"] if not each["is_own"]] == []


@pytest.mark.parametrize("release", [None, "0.75.0"])
def test_minimal_is_no_pick_where_its_output_may_race(release):
    board = BOARDS["n150"].with_overrides(ttnn_version=release)
    layer = Workload(m=2048, k=4096, n=14336, b_dtype="bfp8")
    result = autotune.run(layer, board=board)
    assert "minimal" not in result.candidates.filter(pl.col("role") != "on_newest")["family"]
    assert any("On ttnn 0.81.1 alone, a minimal plan" in note for note in result.notes)
    with pytest.raises(InputError, match="--allow output_race"):
        autotune.run(layer, board=board, search=SearchSettings(families="minimal"))


@pytest.mark.parametrize("throttle_level", [0, 1])
def test_within_two_percent_the_plan_without_the_risk_wins(throttle_level):
    formats = dict.fromkeys(("a_dtype", "b_dtype", "out_dtype"), "bfp8")
    head = Workload(
        m=32, k=4608, n=65536, **formats, a_memory="l1_interleaved", out_memory="l1_interleaved", fidelity="LoFi"
    )
    result = autotune.run(head, board="n300", search=SearchSettings(throttle_level=throttle_level, allow="di_dt"))
    assert "di_dt" not in (result.best["warning"].item() or "")


@pytest.mark.slow
def test_fp32_sums_are_turned_on_only_where_the_users_bound_needs_them():
    layer = Workload(m=64, k=8192, n=512)

    def best(**bound):
        return autotune.run(layer, search=SearchSettings(explore="numerics", budget=150, **bound)).best.row(
            0, named=True
        )

    assert not best()["fp32_acc"] and not best(max_error=0.03)["fp32_acc"]
    exact = best(max_error=0.003)
    assert exact["fp32_acc"] and exact["fidelity"] != "HiFi4"


@pytest.mark.slow
def test_the_bound_holds_on_samples_with_outliers(tmp_path):
    generator = np.random.default_rng(0)
    a = generator.standard_normal((32, 1024))
    a[:, ::97] *= 60
    np.save(tmp_path / "a.npy", a)
    layer, search = Workload(m=32, k=1024, n=512), SearchSettings(explore="activations", budget=150, max_error=0.05)

    def best(search):
        return autotune.run(layer, board="p150", search=search, a_sample=tmp_path / "a.npy").to_json()["best"]

    loose = best(search)
    bound = (max(loose["predicted_error"], 0.9 * loose["sample_error"]) + loose["sample_error"]) / 2
    assert loose["predicted_error"] < bound < loose["sample_error"]
    assert best(replace(search, max_error=bound))["sample_error"] <= bound


def pick(total_ns, *, penalty=1, low=1.1, roles=(PickRole.OPTION,), **figures):
    """Against a baseline of 150 ns."""
    speedup = Speedup(150 / total_ns, low, 2) if total_ns != 150 else Speedup(1, 1, 1)
    return Pick(cells={}, cost=Cost(total_ns, 0, penalty), speedups=(speedup,), roles=frozenset(roles), **figures)


def test_a_near_tie_goes_to_the_safer_plan_and_then_to_the_more_exact():
    fastest, exact, safe = (
        pick(100, risk_count=1, error=0.02),
        pick(101, risk_count=1, error=0.01),
        pick(101.9, error=0.03),
    )
    assert winner([fastest, exact, safe]) is safe
    assert winner([fastest, exact, pick(103)]) is exact


def test_no_plan_wins_over_one_that_is_faster_and_as_sure():
    plain, bold = pick(120), pick(100, penalty=1.4, low=1.2)
    assert winner([plain, bold]) is bold
    assert winner([plain, pick(100, penalty=1.4, low=0.9)]) is plain


def test_a_freedom_never_brings_a_slower_winner():
    narrow, wide = pick(100, penalty=1.2, low=1), pick(110, freedoms=frozenset(["placement"]))
    assert winner([narrow, wide]) is narrow


@pytest.mark.parametrize(
    ("roles", "total_ns", "low", "is_replaced"),
    [
        ([PickRole.MAY_STAY], 140, 0.9, True),
        ([PickRole.MAY_STAY], 148, 1.01, False),
        ([PickRole.MAY_STAY, PickRole.HAND_WRITTEN], 120, 0.99, False),
        ([PickRole.MAY_STAY, PickRole.HAND_WRITTEN], 120, 1.01, True),
        ([PickRole.HAND_WRITTEN], 200, 0.5, True),  # it is a hazard, or lies outside the user's limits
    ],
)
def test_what_it_takes_to_replace_a_call(roles, total_ns, low, is_replaced):
    assert bool(replacement([pick(total_ns, low=low)], [pick(150, roles=roles)])) == is_replaced


def test_a_hand_written_config_that_may_be_as_fast_is_listed_as_worth_measuring(tmp_path, monkeypatch):
    row = {"name": "mine", "board": "p150", "m": 2048, "k": 2048, "n": 2048, **GRID, "per_core_m": 8, "per_core_n": 8}
    assert swept([row], tmp_path / "sure").changes["status"].to_list() == ["changed"]
    monkeypatch.setattr(Speedup, "may_be_nothing", True)
    doubtful = swept([row], tmp_path / "doubtful")
    assert doubtful.changes["status"].to_list() == ["worth_measuring"]
    assert doubtful.layers.select("changed", "saved_ns").row(0) == (0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(5))
def test_more_freedom_never_gives_an_answer_that_is_over_two_percent_slower(seed):
    generator = random.Random(seed)
    sizes = {"m": generator.choice((32, 197, 1024))} | {name: 256 * generator.randint(1, 24) for name in "kn"}
    layer = Workload(**sizes, b_dtype=generator.choice(("bf16", "bfp8")))
    board = BOARDS[generator.choice(("n150", "p150"))]
    freedoms = generator.sample(
        [("explore", "placement"), ("explore", "numerics"), ("target", "metalium"), ("release", "")], 4
    )
    settings, least_ns = SearchSettings(), np.inf
    for name, word in [("", ""), *freedoms]:
        if name == "release":
            board = board.with_overrides(ttnn_version="0.81.1")
        elif name:
            settings = replace(settings, **{name: (*settings.explore, word) if name == "explore" else word})
        total_ns = autotune.run(layer, board=board, search=settings).tuning.best.total_ns
        assert total_ns <= 1.02 * least_ns, (layer, name, word)
        least_ns = min(least_ns, total_ns)


def test_rows_that_no_one_plan_suits_are_told_what_each_could_gain_alone(tmp_path):
    square = {"board": "n150", "m": 1024, "k": 1024, "n": 1024}
    slow = square | {"family": "mcast_2d", "grid_x": 2, "grid_y": 2, "in0_block_w": 1, "subblock_h": 1, "subblock_w": 1}
    together, alone = swept([slow, square], tmp_path / "together"), swept([slow], tmp_path / "alone")
    assert not together.layers["changed"].sum() and alone.totals["speedup"].item() > 5
    assert "swept alone" in together.layers["kept"][0]


def test_a_note_says_what_allowing_di_dt_would_gain_and_allowing_it_gains_that():
    layer, board = Workload(m=197, k=768, n=2304, batch=8), BOARDS["n150"].with_overrides(ttnn_version="0.81.1")
    guarded, free = (autotune.run(layer, board=board, search=SearchSettings(allow=allow)) for allow in ("", "di_dt"))
    riskier = guarded.to_json()["with_di_dt"]
    assert guarded.best["cores"].item() <= 48 < riskier["cores"]
    assert free.best["predicted_ns"].item() == pytest.approx(riskier["predicted_ns"], rel=0.02)
    assert [any("--allow di_dt" in note for note in each.notes) for each in (guarded, free)] == [True, False]
