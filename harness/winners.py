"""Seeded workloads, their winners, and what the mock of a real ttnn makes of those."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

from autotune.model.picks import Job
from autotune.search.settings import SearchSettings
from autotune.search.tuning import tune
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.columns import cells_of
from cost_models.cycles.calibration import SHIPPED
from cost_models.defaults.completion import completed_case, default_case
from cost_models.errors import InputError
from cost_models.evaluation import evaluate_default
from cost_models.legality.residency import LATER_OPS_FIT_L1
from cost_models.legality.verdict import judge
from cost_models.legality.warnings import RISK_NAMES
from cost_models.plans.sharding import a_is_sharded, declared_layout
from cost_models.problem.hardware import BOARDS
from cost_models.space.why_empty import has_plan
from cost_models.vocabulary import TILE_SIDE, Family, Grid, Memory
from harness.mock_ttnn import call_on, run_calls, without_config
from harness.random_cases import COMBINATIONS, TTNN_FAMILIES, is_transposed_in_shards, with_any_shards, with_one_a
from harness.random_plans import random_workload

RESERVED_BYTES = (0, 0, 0, 32_768, 262_144, 786_432, 1_179_648)
CALLS_AT_ONCE = 250
CONFIGS_TRIED = 2
LIMITS = TRANSPOSED, IN_DRAM, BLOCKS_AS_ROWS, UNSAFE, NO_MARGIN, UNFUSED = (  # as docs/reference/families.md
    "A sharded input is transposed",
    "A or the output is sharded in DRAM",
    "A is block-sharded, and B is batched",
    "Every config that ttnn accepts is unsafe",
    "L1 is too full for a second op",
    "No config can fuse the activation, and an input is sharded",
)
UNLISTED = "NOT A KNOWN LIMIT"


def draw(seed):
    """(workload, board, whether to explore placement, families to keep to if they have a plan)."""
    random = Random(seed)
    while True:
        workload, board, *search = any_draw(random)
        tensors = workload.tensors.values()
        if sum(declared_layout(each, board).l1_bytes(each, board) for each in tensors) < board.l1_free_bytes:
            return workload, board, *search


def any_draw(random):
    """Its tensors may be too large to exist."""
    board = random.choice(list(BOARDS.values())).with_overrides(l1_reserved_bytes=random.choice(RESERVED_BYTES))
    family = random.choice((*TTNN_FAMILIES, Family.MCAST_2D))
    placement = random.choice([placement for each, placement in COMBINATIONS if each is family])
    if random.random() < 0.15:
        placement = random.choices(list(Memory), k=3)
    elif random.random() < 0.2:
        placement = random.choices((Memory.DRAM_INTERLEAVED, Memory.L1_INTERLEAVED), (3, 1), k=3)
    workload = random_workload(random, family, placement)
    if random.random() < 0.6:
        workload = with_any_shards(random, workload, board)
    if workload.is_interleaved and random.random() < 0.15:
        workload = with_one_a(random, workload)
    if a_is_sharded(workload) and workload.tensors["a"].is_pinned and random.random() < 0.15:
        least, wider = declared_layout(workload.tensors["a"], board), workload.a_memory is Memory.L1_WIDTH_SHARDED
        shape = f"{TILE_SIDE * (least.height + (not wider))}x{TILE_SIDE * (least.width + wider)}"
        workload = replace(workload, a_shard_shape=shape)
    for name in ("b", "out"):
        memory = workload.tensors[name].memory
        if memory.is_sharded and memory.in_l1 and random.random() < 0.25:
            grid = Grid(random.randint(1, board.grid.x), random.randint(1, board.grid.y))
            cores = None if memory is Memory.L1_BLOCK_SHARDED else random.randint(1, grid.cores)
            workload = replace(workload, **{f"{name}_shard_grid": grid, f"{name}_shard_cores": cores})
    return workload, board, random.random() < 0.3, (family,) if random.random() < 0.5 else ()


def limit_of(workload, case):
    """The limit that explains why this call, which ttnn may accept, is no winner. Not every call has a case."""
    verdict = case and judge(case)
    broken = verdict and list(dict(verdict.broken))
    holds = {
        TRANSPOSED: is_transposed_in_shards(workload),
        IN_DRAM: Memory.DRAM_WIDTH_SHARDED in (workload.a_memory, workload.out_memory),
        BLOCKS_AS_ROWS: workload.b_batched and workload.a_memory is Memory.L1_BLOCK_SHARDED,
        UNSAFE: verdict and verdict.hazards,
        NO_MARGIN: broken == [LATER_OPS_FIT_L1.name],
        UNFUSED: broken == ["sharded_activation"],
    }
    return next((limit for limit in LIMITS if holds[limit]), UNLISTED)


def call_from_declared(case, source):
    workload, moved = case.given, {move.tensor.name for move in case.moves}
    layouts = {name: declared_layout(tensor, case.board) for name, tensor in workload.tensors.items()}
    for name, tensor in workload.tensors.items():
        if tensor.memory.is_sharded and not tensor.is_pinned and name not in moved:
            layouts[name] = getattr(case.layouts, name)  # left open, so the plan says how it is to lie
    return call_on(workload, case.board, layouts, source, traced=False)


def attempts(workload, board):
    """For a workload with no winner: the call with no config, and the usual configs that break the fewest rules."""
    default, cases = None, []
    with suppress(InputError):
        default = default_case(workload, board)
    declared = {name: declared_layout(tensor, board) for name, tensor in workload.tensors.items()}
    unconfigured = call_on(workload, board, declared, without_config(workload), traced=False)
    yield {"call": unconfigured, "limit": limit_of(workload, default)}
    for family in TTNN_FAMILIES:
        with suppress(InputError):
            cases.append(completed_case(workload, board, {"family": family}))
    for case in sorted(cases, key=lambda case: len(judge(case).broken))[:CONFIGS_TRIED]:
        yield {"call": call_from_declared(case, ttnn_snippet(case)), "limit": limit_of(workload, case)}


def tuned(seed, budget):
    """An entry for each call that ttnn is to be given. Every risk is allowed, so that every family can win."""
    workload, board, explore, families = draw(seed)
    settings = SearchSettings(budget=budget, seed=seed, explore="placement" if explore else (), allow=RISK_NAMES)
    default = evaluate_default(workload, board, SHIPPED)
    if families and has_plan(workload, board, replace(settings, families=families).limits()):
        settings = replace(settings, families=families)
    if (default and default.usable) or has_plan(workload, board, settings.limits()):
        case = tune(Job(workload=workload, board=board), settings, SHIPPED).best.case
        calls = [{"call": call_from_declared(case, ttnn_snippet(case)), "family": case.plan.family}]
    else:
        calls = attempts(workload, board)
    about = {"seed": seed, "board": board.name, "workload": cells_of(workload), "explore": explore}
    return [{"id": f"{seed}.{place}", **about, **call} for place, call in enumerate(calls)]


def stored(path):
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {entry["id"]: entry for entry in map(json.loads, lines)}


def append(path, entries):
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(f"{json.dumps(entry)}\n" for entry in entries))


def answers(python, entries, path):
    """What that Python's ttnn makes of each entry's call."""
    done = stored(path)
    for name, board in BOARDS.items():
        waiting = [entry for entry in entries if entry["board"] == name and entry["id"] not in done]
        for start in range(0, len(waiting), CALLS_AT_ONCE):
            some = waiting[start : start + CALLS_AT_ONCE]
            outcomes = run_calls(python, board, [entry["call"] for entry in some])
            append(path, ({"id": entry["id"], **each._asdict()} for entry, each in zip(some, outcomes, strict=True)))
    return stored(path)


def report(version, entries, answered):
    """Prints the counts and every failure, and returns how many failures there are."""
    failures, limits = [], {}
    for entry in entries:
        answer = answered[entry["id"]]
        if "family" in entry and (answer["refusal"] or not answer["out_is_placed"]):
            failures.append(f"{entry['id']}, {entry['family']}: {answer['refusal'] or 'the output lies elsewhere'}")
        elif "limit" in entry and not answer["refusal"]:
            limits[entry["seed"]] = entry["limit"]
            if entry["limit"] == UNLISTED:
                failures.append(f"{entry['id']} has no winner, but ttnn runs it")
    winners, others = ({entry["seed"] for entry in entries if key in entry} for key in ("family", "limit"))
    print(f"ttnn {version}: {len(winners)} winners, {len(failures)} failures", *failures, sep="\n  ")
    if others:
        counts = [f"{count:4} {limit}" for limit, count in Counter(limits.values()).most_common()]
        print(f"It accepts a call for {len(limits)} of the {len(others)} workloads with no winner", *counts, sep="\n  ")
    return len(failures)
