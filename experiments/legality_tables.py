"""Write the tables of docs/legality.md from the rules themselves.

usage: python -m experiments.legality_tables
"""

import re
from collections import defaultdict

from cost_models.families import DEFINITIONS
from cost_models.families.common import changes
from cost_models.legality.residency import OLDER_L1_RULES
from cost_models.legality.verdict import checks_of
from experiments.pages import rewrite, table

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
    return text_table((heading, "Families", "Releases", "Message"), rows)


def text_table(titles, rows):
    return table(titles, rows).replace("--:", "---")


def tables():
    found = [each for each in vars(changes).values() if isinstance(each, changes.Change)]
    return {
        "rules": rule_table(lambda family: (*checks_of(family).rules, *OLDER_L1_RULES), "Rule"),
        "hazards": rule_table(lambda family: checks_of(family).hazards, "Hazard"),
        "changes": text_table(("Releases", "Difference"), [(str(each.releases), each.description) for each in found]),
    }


if __name__ == "__main__":
    for marker, text in tables().items():
        rewrite("legality.md", marker, text)
