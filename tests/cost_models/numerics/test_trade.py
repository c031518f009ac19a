"""Which numerics are explored, and what is said of poor ones."""

import re
from dataclasses import replace
from itertools import product

import pytest

from autotune.tables.rows import read_row
from cost_models.families import case_of
from cost_models.numerics.advice import error_warnings
from cost_models.numerics.choices import numerics_to_explore
from cost_models.numerics.formula import predicted_error
from cost_models.problem.workload import Workload
from cost_models.vocabulary import Fidelity


def case(**cells):
    return read_row({"m": 32, "n": 1024, "family": "mcast_1d_in0"} | cells).case()


def test_every_setting_that_is_left_out_has_one_as_cheap_and_about_as_accurate():
    given = case(k=4096)

    def least_error(workload):
        plans = (replace(given.plan, in0_block_w=2**power) for power in range(8))
        return min(predicted_error(case_of(workload, given.board, plan, given.workload)) for plan in plans)

    def costs(workload):
        return workload.b_dtype.tile_bytes, workload.fidelity.tile_product_cycles, workload.fp32_acc

    kept = {each: least_error(each) for each in numerics_to_explore(given.workload)}
    assert next(iter(kept)) == given.workload and len(kept) < 16
    for b_dtype, fidelity, fp32_acc, packer in product(("bf16", "bfp8", "bfp4"), Fidelity, (0, 1), (0, 1)):
        other = replace(given.workload, b_dtype=b_dtype, fidelity=fidelity, fp32_acc=fp32_acc, packer_l1_acc=packer)
        as_cheap = [
            each for each in kept if all(ours <= its for ours, its in zip(costs(each), costs(other), strict=True))
        ]
        assert min(kept[each] for each in as_cheap) < 1.05 * least_error(other)


def test_activations_keep_their_formats_unless_asked_and_nothing_is_widened():
    def formats(workload, **asked):
        return {(each.a_dtype, each.b_dtype, each.out_dtype) for each in numerics_to_explore(workload, **asked)}

    layer = Workload(m=64, k=512, n=64, b_dtype="bfp8")
    assert formats(layer) == {("bf16", "bfp8", "bf16"), ("bf16", "bfp4", "bf16")}
    assert ("bfp8", "bfp4", "bfp8") in formats(layer, activations=True)
    assert formats(Workload(m=64, k=512, n=64, batch=4, b_batched=True)) == {("bf16",) * 3}


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"k": 1024, "out_dtype": "bfp4", "packer_l1_acc": 0, "in0_block_w": 8}, "37%.*--packer-l1-acc.*--out-dtype"),
        ({"k": 1024, "out_dtype": "bfp8", "packer_l1_acc": 0, "in0_block_w": 1}, "partial sums; --packer-l1-acc"),
        ({"k": 2048, "b_dtype": "bfp8", "in0_block_w": 32}, "DST; an in0_block_w of 2 would make it 1.2%$"),
        ({"k": 32, "a_dtype": "bfp4", "transpose_a": 1}, "15%.*transposing A.*--a-dtype bfp8"),
    ],
)
def test_a_large_error_is_named_with_its_cheapest_remedy(cells, words):
    (warning,) = error_warnings(case(**cells))
    assert re.search(words, warning.message)


def test_usual_settings_and_those_that_a_bound_allowed_get_no_warning():
    assert error_warnings(case(k=14336, b_dtype="bfp8", in0_block_w=4)) == ()
    chosen = case(k=4096, b_dtype="bfp4")
    assert error_warnings(chosen)
    assert not error_warnings(case_of(chosen.workload, chosen.board, chosen.plan, Workload(m=32, k=4096, n=1024)))
