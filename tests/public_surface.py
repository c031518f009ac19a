"""The names that lie behind a path from the packages' exports, and the flags of the command line."""

import inspect
import typing
from functools import cached_property

import autotune
import codegen
import cost_models
from autotune.cli.main import main

PACKAGES = {package.__name__: package for package in (autotune, codegen, cost_models)}


def our_classes(hint):
    """Those in a type hint, however deeply nested."""
    if isinstance(hint, type) and hint.__module__.split(".")[0] in PACKAGES:
        return [hint]
    return [found for part in typing.get_args(hint) for found in our_classes(part)]


def returned(function):
    return function.__annotations__.get("return")


def attributes(owner):
    """Each public attribute of a class, with its type hint."""
    found = {}
    for base in reversed(owner.__mro__):
        if base.__module__.split(".")[0] in PACKAGES:
            for name, value in vars(base).items():
                function = value.func if isinstance(value, cached_property) else getattr(value, "fget", value)
                found[name] = returned(function) if inspect.isfunction(function) else None
            found |= vars(base).get("__annotations__", {})
    return {name: hint for name, hint in found.items() if not name.startswith("_")}


def parameters(function):
    """In order, where the order matters."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [each.name if each.kind is each.KEYWORD_ONLY else f"{place}:{each.name}" for place, each in enumerate(found)]


def names_at(path):
    """The parameters of an export, for a path that ends in `()`; else the attributes of what the path leads to."""
    package, export, *steps = path.removesuffix("()").split(".")
    value = getattr(PACKAGES[package], export)
    if path.endswith("()"):
        return parameters(value)
    classes = [value] if isinstance(value, type) else our_classes(returned(value))
    for step in steps:
        classes = [found for owner in classes for found in our_classes(attributes(owner).get(step))]
    return sorted({name for owner in classes for name in attributes(owner)})


def flags(command=main, path="autotune"):
    found = {path: [flag for each in command.params for flag in (*each.opts, *each.secondary_opts)]}
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= flags(command.get_command(None, name), f"{path} {name}")
    return found
