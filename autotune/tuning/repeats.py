"""Scaling a model that was captured with a layer or two to its real depth."""

import difflib
import reprlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import PurePath

from autotune.model.nodes import Model, Node
from autotune.support.listed import listed
from autotune.tables.rows import MAX_COUNT
from cost_models.errors import InputError
from cost_models.vocabulary import whole_number

MAX_REPEATS = 100_000


def repeated(model: Model, repeats: Mapping[str, int]) -> Model:
    """The model with the calls that match each pattern counted so many times. Of several matches, the last holds."""
    if not repeats:
        return model
    times: dict[int, int] = {}
    notes = []
    for pattern, count in repeats.items():
        whole_number(count, f"the N of --repeat {pattern}=N", 1, MAX_REPEATS)
        places = [place for place, node in enumerate(model.nodes) if _matches(node, pattern)]
        if not places:
            raise InputError(_no_match(pattern, model))
        times |= dict.fromkeys(places, count)
        notes.append(f"--repeat {pattern}={count} counts {_calls(model, places):,} calls {count:,} times each.")
    if rest := [node.name or node.place for place, node in enumerate(model.nodes) if node.op and place not in times]:
        notes.append(f"These match no --repeat, and count as they were made: {listed(dict.fromkeys(rest), most=5)}.")
    nodes = tuple(_times(node, times.get(place, 1)) for place, node in enumerate(model.nodes))
    copies = {model.nodes[place].weight: count for place, count in times.items()}
    weights = {key: replace(each, copies=each.copies * copies.get(key, 1)) for key, each in model.weights.items()}
    return replace(model, nodes=nodes, weights=weights, notes=(*model.notes, *notes))


def _matches(node: Node, pattern: str) -> bool:
    return node.op is not None and any(label == pattern or fnmatchcase(label, pattern) for label in _labels(node))


def _labels(node: Node) -> Iterator[str]:
    """A node's name, and the function or class, the file and the line of each call that led to it."""
    yield node.name or ""
    for scope in node.scopes:  # such as Attention.decode, which is in a class and a function too
        yield from (scope, *scope.split("."))
    for span in node.site:
        yield from (str(span), PurePath(span.file).name)


def _times(node: Node, times: int) -> Node:
    count = whole_number(node.count * times, f"the count of {node.name or node.place} with --repeat", 0, MAX_COUNT)
    return replace(node, count=count) if times > 1 else node


def _calls(model: Model, places: list[int]) -> int:
    return sum(model.nodes[place].count for place in places)


def _no_match(pattern: str, model: Model) -> str:
    labels = list(dict.fromkeys(label for node in model.nodes for label in _labels(node) if label))
    nearest = difflib.get_close_matches(pattern[:100], labels, n=3, cutoff=0)
    advice = f"the nearest names and places are {', '.join(nearest)}" if nearest else "give the rows a `name`"
    return f"--repeat {reprlib.repr(pattern)} matches no call; {advice}"
