"""Numbers as spreadsheets spell them (`4,096`, `4096.0`, `1.234,5`), put into plain digits."""

import re
import reprlib
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from cost_models.errors import InputError

MAX_NUMBER_CHARACTERS = 40

_SPELLINGS = {
    mark: re.compile(
        rf"(?P<whole>[+-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{groups} _'\u2019][0-9]{{3}})+(?!.*[eE])))"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][+-]?[0-9]{{1,2}})?"
    )
    for mark, groups in ((".", ","), (",", "."))
}


def decimal_marks(cells: Iterable[str], *, separator: str) -> str:
    """The marks that may be a file's decimal mark, given its numeric cells. None shown means the usual point."""
    shown = {mark for cell in cells if len(readings := _readings(cell)) == 1 for mark in readings}
    if len(shown) == 1:
        return shown.pop()
    return ".," if shown or separator == ";" else ""


def plain_number(cell: str, *, marks: str, is_whole: bool, where: str) -> str:
    """`cell` in plain digits. What is no number at all comes back as it is, for its row's reader to refuse."""
    if not cell or (cell.isascii() and cell.isdigit()):
        return cell
    readings = _readings(cell)
    if is_whole and not marks and "." in cell:
        values = set(readings.values())  # nothing in the file says that 4.000 is 4, or that 4.096 is 4096
    else:
        values = {value for mark, value in readings.items() if mark in (marks or ".")} or set(readings.values())
    if is_whole and marks:
        values = {value for value in values if value == value.to_integral_value()} or values
    spellings = sorted(format(value.normalize(), "f") for value in values)
    if len(spellings) > 1:
        raise InputError(
            f"{where} is {reprlib.repr(cell)}, which may mean {' or '.join(spellings)}; "
            "write numbers without thousands marks (and, in a file, separate the columns by commas)"
        )
    return spellings[0] if spellings else cell


def _readings(cell: str) -> dict[str, Decimal]:
    """The cell's value under each decimal mark that makes it a number."""
    if len(cell) > MAX_NUMBER_CHARACTERS:
        return {}
    text = unicodedata.normalize("NFKC", cell)
    return {
        mark: Decimal(f"{re.sub('[^0-9-]', '', match['whole'])}.{match['fraction'] or 0}{match['exponent'] or ''}")
        for mark, spelling in _SPELLINGS.items()
        if (match := spelling.fullmatch(text))
    }
