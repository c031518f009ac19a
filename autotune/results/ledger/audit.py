"""Checking each row of a ledger again: against its excerpt, its own hash, and the program that it names."""

from dataclasses import asdict, dataclass
from pathlib import Path

from autotune.results.bundles import bundle_hash
from autotune.results.ledger import DEFAULT_LEDGER
from autotune.results.ledger.records import row_problem
from autotune.results.ledger.store import read_contents
from autotune.results.run_folder import EARLIER_FOLDER
from cost_models.errors import InputError


@dataclass(frozen=True, kw_only=True)
class LedgerCheck:
    """Problems and notes are sentences, by line number."""

    rows: int
    problems: dict[int, str]
    notes: dict[int, str]  # what could not be checked

    @property
    def passed(self) -> bool:
        return not self.problems

    def to_json(self) -> dict[str, object]:
        return {"passed": self.passed, **asdict(self)}


def check_ledger(ledger: Path | str = DEFAULT_LEDGER) -> LedgerCheck:
    ledger = Path(ledger)
    contents = read_contents(ledger)
    problems = dict.fromkeys(contents.unreadable, "it is not a ledger row")
    problems |= {line: problem for line, row in contents.rows.items() if (problem := row_problem(row))}
    with_bundle = {line: row for line, row in contents.rows.items() if line not in problems and row.get("bundle")}
    notes = {}
    for name in {str(row["bundle"]) for row in with_bundle.values()}:
        folder = ledger.resolve().parent / name
        recorded = {line: row["program_hash"] for line, row in with_bundle.items() if row["bundle"] == name}
        now = _hash_if_there(folder)
        kept = {now, *map(_hash_if_there, folder.parent.glob(f"{EARLIER_FOLDER}/*/{folder.name}"))}
        for line in (line for line, program_hash in recorded.items() if program_hash not in kept):
            if now is None or now in recorded.values():
                notes[line] = f"its program is no longer in {name}, so its hash was not checked"
            else:
                problems[line] = f"the program in {name} has changed since it passed; verify it again"
    return LedgerCheck(
        rows=len(contents.rows) + len(contents.unreadable),
        problems=dict(sorted(problems.items())),
        notes=dict(sorted(notes.items())),
    )


def _hash_if_there(folder: Path) -> str | None:
    try:
        return bundle_hash(folder)
    except (InputError, ValueError):
        return None
