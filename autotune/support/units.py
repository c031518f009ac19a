"""Figures as people read them."""


def duration(ns: float) -> str:
    """Four significant digits, in the unit that suits."""
    for unit, size_ns in (("s", 1e9), ("ms", 1e6)):
        if abs(ns) >= size_ns:
            return f"{_four_digits(ns / size_ns)} {unit}"
    return f"{_four_digits(ns / 1e3)} µs"


def size(byte_count: float) -> str:
    for unit, unit_bytes in (("GiB", 2**30), ("MiB", 2**20)):
        if byte_count >= 10 * unit_bytes:
            return f"{byte_count / unit_bytes:,.1f} {unit}"
    return f"{byte_count / 2**10:,.0f} KiB"


def _four_digits(value: float) -> str:
    return f"{value:,.{max(0, 4 - len(str(int(abs(value)))))}f}"
