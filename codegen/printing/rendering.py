"""Filling the templates. Only numbers and words of our own vocabulary go in: no name that a user chose."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from codegen.records import Origin, Source

_CPP_SOURCES = {
    Origin.ADDRESS: "memory.{}->address()",
    Origin.SITE: "site.{}",
    Origin.NOC_X: "noc(site.{}).x",
    Origin.NOC_Y: "noc(site.{}).y",
}
_PYTHON_SOURCES = _CPP_SOURCES | {Origin.ADDRESS: 'tensors["{}"].buffer_address()'}


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.j2").render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("codegen"), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters.update(cpp=_cpp, python=_python)
    return environment


def _cpp(value: object) -> str:
    if isinstance(value, Source):
        return _CPP_SOURCES[value.origin].format(value.of)
    if isinstance(value, tuple | list):
        return "{" + ", ".join(map(_cpp, value)) + "}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _python(value: object) -> str:
    if isinstance(value, Source):
        return _PYTHON_SOURCES[value.origin].format(value.of)
    return "(" + ", ".join(map(_python, value)) + ")" if isinstance(value, tuple) else str(value)
