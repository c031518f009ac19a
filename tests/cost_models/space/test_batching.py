import random

import numpy as np
import pytest

from cost_models import BOARDS, Workload
from cost_models.cycles.calibration import SHIPPED
from cost_models.evaluation import score
from cost_models.plans.plan import SIZE_COLUMNS
from cost_models.space.batching import joined_cases
from cost_models.space.choices import candidates, choices
from cost_models.space.limits import Limits


def random_space(seed):
    rng = random.Random(seed)
    switches = ("b_batched", "fp32_acc", "packer_l1_acc", "bias", "transpose_a", "transpose_b")
    workload = Workload(
        **{side: rng.choice([1, 64, 197, 320, 1184]) for side in "mkn"},
        **{switch: rng.random() < 0.3 for switch in switches},
        batch=rng.choice([1, 1, 6]),
        out_dtype=rng.choice(["bf16", "bfp8", "fp32"]),
        activation=rng.choice(["none", "gelu"]),
    )
    board = BOARDS[rng.choice(["n150", "p100a"])]
    space = list(
        candidates(
            workload, board, Limits(target=rng.choice(["ttnn", "metalium"]), explore=("placement",) * (seed % 2))
        )
    )
    return rng.sample(space, min(len(space), 120))


@pytest.mark.parametrize("seed", range(12))
def test_batches_score_the_same_together_as_alone(seed):
    space = random_space(seed)
    together = [[] for _ in space]
    for case, spans in joined_cases(space):
        times = score(case, SHIPPED).reshape(case.plans.shape)
        for place, span in spans:
            together[place] += times[:, span].ravel().tolist()
    for choice, times in zip(space, together, strict=True):
        alone = [time for plans in choice.plans() for time in score(choice.case(plans), SHIPPED)]
        np.testing.assert_allclose(sorted(times), sorted(alone), rtol=1e-12)


def test_a_plan_of_a_batch_is_the_one_at_that_place_of_its_columns():
    plans = next(choices(Workload(m=256, k=256, n=256), BOARDS["n150"], Limits())[3].plans())
    for name in SIZE_COLUMNS:
        column = np.broadcast_to(getattr(plans, name), plans.shape).ravel()
        assert [getattr(plans.plan(place), name) for place in range(plans.size)] == column.tolist()
