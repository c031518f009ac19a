"""Filling the templates. Only numbers and words of our own vocabulary go in: no name that a user chose."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from codegen.ir.places import Core
from codegen.records import Origin, Source

_SOURCES = {
    Origin.SITE: "site.{}",
    Origin.NOC_X: "noc(site.{}).x",
    Origin.NOC_Y: "noc(site.{}).y",
}


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("codegen"), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(cpp=_cpp, python=_python)
    return environment


def _expression(value: object) -> str | None:
    """What a launcher works out when it runs. It is spelled alike in both."""
    if isinstance(value, Core) and value.rank is not None:
        return f"beside[{value.x}][{value.rank}]"
    return _SOURCES[value.origin].format(value.of) if isinstance(value, Source) else None


def _cpp(value: object) -> str:
    if expression := _expression(value):
        return expression
    if isinstance(value, tuple | list):
        return "{" + ", ".join(map(_cpp, value)) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _python(value: object) -> str:
    if expression := _expression(value):
        return expression
    return "(" + ", ".join(map(_python, value)) + ")" if isinstance(value, tuple) else str(value)
