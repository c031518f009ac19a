"""The risks of a plan, and which of them a change of config adds."""

import numpy as np
import pytest

from cost_models import BOARDS, Workload
from cost_models.defaults.completion import completed_case
from cost_models.families import case_of
from cost_models.legality.verdict import judge
from cost_models.legality.warnings import RISK_NAMES, added_risks, risks
from cost_models.plans.batch import Plans

N150, P150 = BOARDS["n150"], BOARDS["p150"]
FEW_CORES = {"grid_x": 8, "grid_y": 4}
ONE_BY_ONE = {"subblock_h": 1, "subblock_w": 1}
FP32 = {"fp32_acc": True, "fidelity": "HiFi2"}


def case(cells, board=N150):
    numerics = {name: cells[name] for name in ("fp32_acc", "fidelity", "transpose_a", "b_dtype") if name in cells}
    return completed_case(Workload(m=2048, k=2048, n=2048, **numerics), board, {"family": "mcast_2d", **cells})


@pytest.mark.parametrize(
    ("own", "pick", "added"),
    [
        (ONE_BY_ONE, {}, {"di_dt"}),
        (ONE_BY_ONE, {"throttle_level": 5}, {"di_dt"}),
        (ONE_BY_ONE, FEW_CORES, set()),
        (FEW_CORES, {}, {"di_dt", "di_dt.many_cores", "di_dt.not_minimal"}),
        (FEW_CORES, ONE_BY_ONE, {"di_dt.many_cores", "di_dt.not_minimal"}),
        (FEW_CORES, {"grid_x": 8, "grid_y": 6}, set()),
        ({"family": "minimal"}, {}, {"di_dt.not_minimal"}),
        ({"family": "minimal"}, FEW_CORES, set()),
        ({}, {"family": "minimal"}, {"output_race"}),
        ({}, FP32, {"fp32_erratum", "fp32_erratum.k_block"}),
        (FP32 | {"in0_block_w": 1}, FP32 | {"in0_block_w": 2}, {"fp32_erratum.k_block"}),
        (FP32 | {"in0_block_w": 2}, FP32 | {"in0_block_w": 8}, set()),
        (FP32 | {"fidelity": "HiFi3"}, FP32 | {"fidelity": "HiFi4"}, {"fp32_erratum.hifi4"}),
        (FP32 | {"fidelity": "HiFi4"}, FP32 | {"fidelity": "HiFi3"}, set()),
        ({"transpose_a": True}, {"transpose_a": True, "b_dtype": "bfp8"}, {"transposed_formats"}),
    ],
)
def test_giving_up_a_guard_adds_a_risk_unless_it_is_allowed(own, pick, added):
    assert set(added_risks(risks(case(pick)), risks(case(own)))) == added
    assert not added_risks(risks(case(pick)), risks(case(own)), RISK_NAMES)


def test_blackhole_on_a_later_release_has_none_of_these_risks():
    cells = {"family": "minimal", "fp32_acc": True, "fidelity": "HiFi4"}
    assert set(risks(case(cells, P150.with_overrides(ttnn_version="0.75.0")))) == {"output_race"}
    assert not risks(case(cells, P150.with_overrides(ttnn_version="0.76.0")))


def test_the_masks_of_a_batch_agree_with_its_single_plans():
    one = case(FP32)
    sizes = {"in0_block_w": [[[1]], [[2]]], "subblock_w": [[1], [2]], "per_core_m": [8, 16], "subblock_h": 1}
    plans = Plans(**vars(one.plan) | {name: np.array(column) for name, column in sizes.items()})
    masks = {key: np.broadcast_to(mask, plans.shape) for key, mask in risks(case_of(one.workload, N150, plans)).items()}
    singles = [set(risks(case_of(one.workload, N150, plans.plan(index)))) for index in range(plans.size)]
    assert [{key for key, mask in masks.items() if mask.flat[index]} for index in range(plans.size)] == singles
    assert len({frozenset(each) for each in singles}) == 6


def test_the_erratum_gives_its_facts_and_advises_against_hifi4():
    hifi3, hifi4 = (
        dict(judge(case(FP32 | {"fidelity": each})).warnings)["fp32_erratum"] for each in ("HiFi3", "HiFi4")
    )
    assert "1.3%" in hifi3 and "550 times" in hifi3 and "always on the same" in hifi3
    assert hifi4 == f"{hifi3}; use HiFi3 rather than HiFi4"
