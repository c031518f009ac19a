"""How a check fails."""


class ProgramError(Exception):
    """The program would hang, overflow or miscompute. For a legal plan, that is a fault in the generator."""


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise ProgramError(complaint)
