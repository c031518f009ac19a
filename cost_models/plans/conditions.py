"""What a rule is, for any kind of op, and how its message is put into words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from string import Formatter
from typing import Generic, NamedTuple, TypeVar

from cost_models.plans.arrays import Bools, Figure
from cost_models.plans.distinct import words_where
from cost_models.problem.releases import Release, Releases

AnyCase = TypeVar("AnyCase")
AnyOp = TypeVar("AnyOp")

EVERY_RELEASE = Releases()


class Finding(NamedTuple):
    """A rule that a plan breaks, or a warning."""

    name: str
    message: Figure  # for rows of a table it may be a column, which is empty for those that do not have it


@dataclass(frozen=True)
class Condition(Generic[AnyCase, AnyOp]):
    """A condition on the plans of any kind of op: a mask over a batch, and a refusal in words.

    `message` is a format string over the attributes of a case. A rule is tested only on workloads for which
    `when` is true, and one with no `holds` refuses those workloads outright.
    """

    name: str
    message: str
    holds: Callable[[AnyCase], Bools] | None = None
    when: Callable[[AnyOp], bool] = lambda workload: True
    releases: Releases = EVERY_RELEASE
    checked_since: Release | None = None  # older releases accept what breaks it, and then hang or miscompute
    is_unavoidable: bool = False  # no config escapes it, so it stops a search only if its release is named
    remedy: str = ""  # of a hazard that holds only where the user's own call has the fault too; a warning gives it

    def mask(self, case: AnyCase) -> Bools:
        return self.holds is not None and self.holds(case)

    def finding(self, case: AnyCase, where: Bools = True) -> Finding:
        return Finding(self.name, worded(self.message, case, where))


def worded(message: str, case: object, where: Bools = True) -> Figure:
    """A message with the case's figures filled in, for the rows `where` it is wanted."""
    template, fields = _parsed(message)
    return words_where(where, template.format, *(field(case) for field in fields))


@cache
def _parsed(message: str) -> tuple[str, list[Callable[[object], Figure]]]:
    """A format string whose fields are positional, and a getter for each of them."""
    parts = list(Formatter().parse(message))
    template = "".join(f"{text}{{:{spec}}}" if path else text for text, path, spec, _ in parts)
    return template, [attrgetter(path) for _, path, _, _ in parts if path]
