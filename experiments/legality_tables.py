"""Write the tables of docs/legality.md from the rules themselves.

usage: python experiments/legality_tables.py
"""

import re
from collections import defaultdict
from pathlib import Path

from cost_models.families import DEFINITIONS
from cost_models.families.common import changes
from cost_models.legality.residency import OLDER_L1_RULES
from cost_models.legality.verdict import checks_of

PAGE = Path(__file__).parents[1] / "docs/legality.md"
SHORT_NAMES = {"mcast_2d": "2D", "mcast_1d_in0": "in0", "mcast_1d_in1": "in1"}
_FIELD = re.compile(r"(?P<label>\w+(?:[ =]| is ))?\{(?P<path>[\w.]+)(?::,)?\}")


def in_general(message):
    """A rule's message, with a name in place of each figure."""

    def named(match):
        label, name = match["label"] or "", re.sub(r"^(plans|workload|flow|board)\.", "", match["path"])
        if label == f"{name} ":
            return f"`{name}`"
        return label + ("" if name == "other_l1" else f"*{name.replace('a_layout', 'A').replace('layouts.', '')}*")

    return _FIELD.sub(named, re.sub(r" \(tt-metal issues? [^)]*\)", "", message)).replace("*x*", "* x *")


def rule_table(rules_of, heading):
    """A row for each rule, with all the families that have it."""
    families = defaultdict(list)
    for family in DEFINITIONS:
        for rule in rules_of(family):
            families[rule.name, str(rule.releases), in_general(rule.message)].append(SHORT_NAMES.get(family, family))
    rows = [
        (f"`{name}`", "all" if len(named) == len(DEFINITIONS) else ", ".join(named), releases, message)
        for (name, releases, message), named in sorted(families.items())
    ]
    return table((heading, "Families", "Releases", "Message"), rows)


def table(headings, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows))


def tables():
    found = [each for each in vars(changes).values() if isinstance(each, changes.Change)]
    return {
        "rules": rule_table(lambda family: (*checks_of(family).rules, *OLDER_L1_RULES), "Rule"),
        "hazards": rule_table(lambda family: checks_of(family).hazards, "Hazard"),
        "changes": table(("Releases", "Difference"), [(str(each.releases), each.description) for each in found]),
    }


def with_tables(page):
    for name, text in tables().items():
        start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
        page = f"{page[: page.index(start)]}{start}{text}\n{page[page.index(end) :]}"
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
