"""The table of warnings: faults that come and go, faults that no config avoids, and what was assumed.

A warning of a hang or of wrong values is a risk. A risk may have grades, each a row of its own under the same name,
so that a plan which gives up a guard against the fault has a row that the guarded plan lacks.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from cost_models.families import DEFINITIONS
from cost_models.families.common.case import Case
from cost_models.families.common.rules import Rule, input_is_sharded
from cost_models.plans.arrays import Bools, Figure, negated, occurs
from cost_models.plans.conditions import EVERY_RELEASE, Finding, worded
from cost_models.plans.distinct import row_by_row
from cost_models.plans.sharding import a_is_sharded
from cost_models.problem.releases import NEWEST, OLDEST, SUPPORTED, Release, Releases, before
from cost_models.vocabulary import ChipName, Family, Fidelity

WORMHOLE_SAFE_CORES = 48  # ttnn's own throttle starts above this


class Harm(StrEnum):
    """The worst that a risk can do."""

    HANG = "hang"
    WRONG_VALUES = "wrong values"


@dataclass(frozen=True)
class Caution:
    """One row of the table. The messages of all rows of one name that apply to a plan make one warning."""

    name: str
    message: str  # a format string over the attributes of a Case; a grade may have nothing to say
    applies: Callable[[Case], Bools]
    harm: Harm | None = None  # None: it only informs
    grade: str = ""
    releases: Releases = EVERY_RELEASE  # with no release named, a pick may run on any
    families: Collection[Family] = tuple(DEFINITIONS)

    @property
    def key(self) -> str:
        """The name with the grade, such as `fp32_erratum.hifi4`."""
        return f"{self.name}.{self.grade}" if self.grade else self.name

    def mask(self, case: Case) -> Bools:
        return case.board.may_run(self.releases) and self.applies(case)


def _is_crowded(case: Case) -> Bools:
    return case.board.chip.name is ChipName.WORMHOLE and case.flow.cores > WORMHOLE_SAFE_CORES


def _sums_in_fp32(case: Case) -> bool:
    return case.board.chip.name is ChipName.WORMHOLE and case.workload.fp32_acc


def _sums_tiles_in_dst(case: Case) -> Bools:
    """Whether DST sums several tiles of K in fp32.

    With a K block of 1, DST takes one tile of K at a time, which is how models guard against the erratum.
    """
    return _sums_in_fp32(case) and (case.flow.sums_stay_in_dst or case.plans.in0_block_w > 1)


def _shards_are_assumed(case: Case) -> bool:
    given = case.given
    return a_is_sharded(given) and not given.a_shard_grid and given.a_shard_cores != 1


def _has_unfused_ops(case: Case) -> bool:
    """Whether second ops follow the matmul.

    With a sharded input, ttnn refuses an unfused activation, and a rule says so.
    """
    return bool(case.second_ops) and not ("activation" in case.second_ops and input_is_sharded(case.workload))


def _unused_shards(name: str) -> Caution:
    return Caution(
        "unused_shards",
        f"the {name}_shard columns are ignored, since {name}_memory is {{workload.{name}_memory}}",
        lambda case: case.workload.tensors[name].is_pinned and not case.workload.tensors[name].memory.is_sharded,
    )


_ALL_BUT_MINIMAL = tuple(family for family in DEFINITIONS if family is not Family.MINIMAL)
FAULTS = (
    Caution(
        "di_dt",
        f"some Wormhole cards hang or miscompute now and then with more than {WORMHOLE_SAFE_CORES} cores busy (here "
        f"{{flow.cores}}), even when throttled; if yours does, use --max-cores {WORMHOLE_SAFE_CORES} or "
        "--max-subblock-tiles 1",
        lambda case: _is_crowded(case) & (case.subblock_tiles > 1),
        Harm.HANG,
    ),
    # Each guard has helped on some cards and not on others, so a call keeps the one that it has.
    Caution("di_dt", "", _is_crowded, Harm.HANG, grade="many_cores"),
    Caution("di_dt", "", _is_crowded, Harm.HANG, grade="not_minimal", families=_ALL_BUT_MINIMAL),
    Caution(
        "fp32_erratum",
        "on certain data, and always on the same, Wormhole's fp32 accumulation is off by a power of two; that struck "
        "1.3% of 128x384x1024 products at HiFi4, is 550 times rarer at HiFi3, and spared the one known case at HiFi2",
        _sums_in_fp32,
        Harm.WRONG_VALUES,
    ),
    Caution("fp32_erratum", "", _sums_tiles_in_dst, Harm.WRONG_VALUES, grade="k_block"),
    Caution(
        "fp32_erratum",
        "",
        lambda case: _sums_in_fp32(case) and case.workload.fidelity in (Fidelity.HIFI3, Fidelity.HIFI4),
        Harm.WRONG_VALUES,
        grade="hifi3",
    ),
    Caution(
        "fp32_erratum",
        "use HiFi3 rather than HiFi4",
        lambda case: _sums_in_fp32(case) and case.workload.fidelity is Fidelity.HIFI4,
        Harm.WRONG_VALUES,
        grade="hifi4",
    ),
    Caution(
        "output_race",
        "minimal frees a row of its output before it has surely been sent, which may corrupt it now and then",
        lambda case: True,
        Harm.WRONG_VALUES,
        releases=before("0.76.0"),
        families=(Family.MINIMAL,),
    ),
)
_NOTICES = (
    Caution(
        "unsupported_release",
        f"ttnn {{board.ttnn_version}} is outside the supported {OLDEST} to {NEWEST}, "
        "so the rules of {board.release} stand in for its own",
        lambda case: not OLDEST <= (case.board.ttnn_version or NEWEST) <= NEWEST,
    ),
    Caution(
        "assumed_shards",
        "A is taken to be {given_a_layout}; if it lies otherwise, say so with a_shard_cores and a_shard_grid",
        _shards_are_assumed,
    ),
    Caution(
        "assumed_experts",
        "all {workload.experts} experts are taken to be active; if fewer are, say so with active_experts",
        lambda case: bool(case.workload.experts) and not case.workload.active_experts,
    ),
    Caution("unfused", "ttnn applies the {second_ops_in_words} after this matmul, not within it", _has_unfused_ops),
    *(_unused_shards(name) for name in ("a", "b", "out")),
    Caution(
        "exceeds_dram",
        "the tensors take {workload.dram_gb:,.1f} GB, but {board.name} has {board.dram_gb:g} GB of DRAM; "
        "give the sizes of one chip's share",
        lambda case: case.workload.dram_gb > case.board.dram_gb,
    ),
)


def _unavoidable(family: Family, rule: Rule, harm: Harm | None) -> Caution:
    """A rule that no config escapes only warns, until its release is named."""
    return Caution(
        rule.name,
        rule.message,
        lambda case: case.board.ttnn_version is None and rule.when(case.workload) & negated(rule.mask(case)),
        harm,
        releases=rule.releases,
        families=(family,),
    )


def _inherited(family: Family, rule: Rule) -> Caution:
    """A hazard that lets a plan pass because the user's own tensors have the fault."""
    return Caution(
        rule.name,
        f"{rule.message}; {rule.remedy}",
        lambda case: rule.when(case.workload) & rule.mask(case),
        Harm.WRONG_VALUES,
        releases=rule.releases,
        families=(family,),
    )


def _from_rules(family: Family) -> list[Caution]:
    rules, hazards = DEFINITIONS[family].rules, DEFINITIONS[family].hazards
    return [
        *(_unavoidable(family, rule, None) for rule in rules if rule.is_unavoidable),
        *(_unavoidable(family, rule, Harm.WRONG_VALUES) for rule in hazards if rule.is_unavoidable),
        *(_inherited(family, rule) for rule in hazards if rule.remedy),
    ]


CAUTIONS = (*FAULTS, *(caution for family in DEFINITIONS for caution in _from_rules(family)), *_NOTICES)
HARMS = {caution.name: caution.harm for caution in CAUTIONS if caution.harm}
RISK_NAMES = tuple(HARMS)


@cache
def cautions_of(family: Family) -> tuple[Caution, ...]:
    return tuple(caution for caution in CAUTIONS if family in caution.families)


def oldest_safe_release(warnings: Collection[str]) -> Release:
    """The first supported release on which none of the named warnings is a refusal or a hazard."""
    rules = (rule for family in DEFINITIONS.values() for rule in (*family.rules, *family.hazards))
    unsafe = [rule.releases for rule in rules if rule.is_unavoidable and rule.name in warnings]
    return min(release for release in SUPPORTED if not any(release in releases for releases in unsafe))


def risks(case: Case) -> dict[str, Bools]:
    """The risks that any plan of the case has, by their keys. Each mask broadcasts to the batch."""
    masks = ((caution.key, caution.mask(case)) for caution in cautions_of(case.plans.family) if caution.harm)
    return {key: mask for key, mask in masks if occurs(mask)}


def added_risks(found: Mapping[str, Bools], own: Collection[str], allowed: Collection[str] = ()) -> dict[str, Bools]:
    """The `found` risks beyond `own`, those of the call that is replaced. An `allowed` name frees all its grades."""
    return {key: mask for key, mask in found.items() if key not in own and risk_name(key) not in allowed}


def risk_name(key: str) -> str:
    return key.partition(".")[0]


def warnings_of(case: Case) -> tuple[Finding, ...]:
    """The warnings of a single plan or of a table's rows, in words."""
    messages: dict[str, list[Figure]] = {}
    for caution in cautions_of(case.plans.family):
        if caution.message and occurs(where := caution.mask(case)):
            dated = "" if caution.releases == EVERY_RELEASE else f"on ttnn {caution.releases}, "
            messages.setdefault(caution.name, []).append(worded(dated + caution.message, case, where))
    return tuple(Finding(name, row_by_row(_joined, parts)) for name, parts in messages.items())


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))
