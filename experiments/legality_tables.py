"""Write docs/reference/rules.md from the rules themselves.

usage: python -m experiments.legality_tables [--check]     (--check writes nothing, and exits with 1 if it is outdated)
"""

import re
import sys
from collections import defaultdict

from cost_models.attention import rules as attention
from cost_models.families import DEFINITIONS
from cost_models.families.common import changes
from cost_models.legality.residency import OLDER_L1_RULES
from cost_models.legality.verdict import checks_of
from cost_models.legality.warnings import CAUTIONS
from cost_models.vocabulary import Variant
from experiments.pages import ROOT, table

PAGE = ROOT / "docs/reference/rules.md"
SHORT_NAMES = {"mcast_2d": "2D", "mcast_1d_in0": "in0", "mcast_1d_in1": "in1"}
_FIELD = re.compile(r"(?P<label>\w+(?:[ =]| is ))?\{(?P<path>[\w.]+)(?::[^}]*)?\}")


def in_general(message):
    """A rule's message, with a name in place of each figure."""

    def named(match):
        label, name = match["label"] or "", re.sub(r"^(plans|workload|flow)\.", "", match["path"])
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


def op_table(rules, hazards):
    """The checks of an op that has one kind of config."""
    rows = [
        (f"`{rule.name}`", kind, str(rule.releases), in_general(rule.message))
        for kind, checks in (("rule", rules), ("hazard", hazards))
        for rule in sorted(checks, key=lambda rule: rule.name)
    ]
    return text_table(("Name", "Kind", "Releases", "Message"), rows)


def text_table(titles, rows):
    return table(titles, rows).replace("--:", "---")


def warning_table():
    """A row for each warning, with the grades of a risk."""
    rows = []
    for name in dict.fromkeys(caution.name for caution in CAUTIONS):
        first, *others = (caution for caution in CAUTIONS if caution.name == name)
        grades = ", ".join(f"`{caution.grade}`" for caution in others if caution.grade)
        rows.append((f"`{name}`", first.harm or "", grades, in_general(first.message)))
    return text_table(("Warning", "Risk", "Grades", "Message"), rows)


def page():
    found = [each for each in vars(changes).values() if isinstance(each, changes.Change)]
    sections = {
        "Rules": rule_table(lambda family: (*checks_of(family).rules, *OLDER_L1_RULES), "Rule"),
        "Hazards": rule_table(lambda family: checks_of(family).hazards, "Hazard"),
        "Warnings": warning_table(),
        "Sparse matmul": op_table(*checks_of(Variant.SPARSE.family, Variant.SPARSE)),
        "Attention": op_table(attention.RULES, attention.HAZARDS),
        "How older releases differ": text_table(
            ("Releases", "Difference"), [(str(each.releases), each.description) for each in found]
        ),
    }
    introduction = (
        "# Every rule, hazard and warning\n\n"
        "`python -m experiments.legality_tables` writes this page, and [legality](../legality.md) explains it. A name\n"
        "in italics stands for a figure of your workload or plan. 2D, in0 and in1 are the three multicast families.\n"
    )
    return introduction + "".join(f"\n## {title}\n\n{text}\n" for title, text in sections.items())


if __name__ == "__main__":
    if sys.argv[1:] == ["--check"]:
        sys.exit(PAGE.read_text(encoding="utf-8") != page())
    PAGE.write_text(page(), encoding="utf-8")
