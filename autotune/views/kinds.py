"""What differs between the kinds of op that are tuned, for a view that is given one stored row."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from autotune.tables import columns
from autotune.tables.attention import read_attention_case
from autotune.tables.rows import as_flags, case_cells, read_row
from autotune.views.figures import Record
from autotune.views.plans import describe, family_text, numerics_text
from codegen.log_lines import plan_line
from codegen.ttnn_calls.attention import attention_snippet
from codegen.ttnn_calls.config import ttnn_snippet
from cost_models.attention import rules
from cost_models.attention.call import Attention
from cost_models.columns import stored
from cost_models.families.common.case import Case
from cost_models.legality.verdict import Verdict, judge
from cost_models.vocabulary import Family

_CUSTOM_REMARK = "# ttnn has no config for this plan. This command writes its program:\n"


class Offer(NamedTuple):
    """A config as it can be used today."""

    verdict: Verdict
    code: str
    command: str = ""  # that explains it
    matmul: Case | None = None  # only a matmul's cores and traffic are drawn


class ShownKind(NamedTuple):
    describe: Callable[[Record], str]  # the user's own call and board
    summarise: Callable[[Record], str]  # a config, in a few words
    offer: Callable[[Record], Offer]


def kind_of(config: Record) -> ShownKind:
    return _ATTENTION if config["op"] == Attention.OP else _MATMUL


def _describe_matmul(config: Record) -> str:
    row = read_row(config)
    return describe(row.given, row.board)


def _offer_matmul(config: Record) -> Offer:
    case = read_row(config).case()
    is_custom = case.plan.family is Family.CUSTOM
    code = f"{_CUSTOM_REMARK}{_command('emit', case)}\n" if is_custom else ttnn_snippet(case)
    return Offer(judge(case), code, _command("explain", case), case)


def _command(name: str, case: Case) -> str:
    """A command line that states the whole config, with its formats and its board."""
    cells = case_cells(case)
    usual = {each.name: stored(each.default) for each in (*columns.DEVICE, *columns.WORKLOAD)}
    flags = as_flags({column: cells[column] for column in usual if cells[column] != usual[column]})
    return shlex.join(["autotune", name, plan_line(case.plan), *flags])


def _describe_attention(config: Record) -> str:
    case = read_attention_case(config)
    call, board = case.workload, case.board
    options = f"Q {call.q_dtype}, K and V {call.kv_dtype}, {call.fidelity}, {'causal' if call.causal else 'not causal'}"
    return f"{call.shape} (heads x tokens x head size) on {board.name} ({board.grid}): {options}"


def _offer_attention(config: Record) -> Offer:
    case = read_attention_case(config)
    return Offer(rules.judge(case), attention_snippet(case))


_MATMUL = ShownKind(_describe_matmul, lambda row: f"{family_text(row)}, {numerics_text(row)}", _offer_matmul)
_ATTENTION = ShownKind(
    _describe_attention, lambda row: f"Q chunk {row['q_chunk']}, K chunk {row['k_chunk']}", _offer_attention
)
