"""Writes docs/reference/constants.md from the shipped calibration: `python -m experiments.constants_page`."""

from itertools import starmap

from cost_models.cycles.calibration import SHIPPED
from cost_models.cycles.constants import ABOUT, About
from experiments.pages import ROOT, table

INTRODUCTION = """# The cost model's constants

`python -m experiments.constants_page` writes this page. Each cell gives Wormhole's value, then Blackhole's. A *prior*
is the value that a fit starts from. A *link* is one NoC link's rate: 32 and 64 bytes a cycle. Where a prior is from
Wormhole's documentation, Blackhole's is scaled from it or read off the timings.
"""


def cells(name: str, about: About) -> tuple[str, ...]:
    fitted = ", ".join(f"{getattr(own, name):g}" for own in SHIPPED.constants.values())
    priors, bounds = "{:g}, {:g}".format(*about.priors), "{:g} to {:g}".format(*about.bounds)
    return f"`{name}`: {about.meaning}", about.unit, fitted, priors, bounds, about.source


if __name__ == "__main__":
    rows = table(("Constant", "Unit", "Fitted", "Prior", "Bounds", "The prior is from"), starmap(cells, ABOUT.items()))
    (ROOT / "docs/reference/constants.md").write_text(f"{INTRODUCTION}\n{rows}\n", encoding="utf-8")
