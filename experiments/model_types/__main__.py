"""Build every model type of transformers on the meta device, and compare its linear layers with the reader's.

    python -m experiments.model_types [--write] [TYPE ...]

It needs torch, transformers and diffusers. Each type's row of facts is fitted on small configs that change one key at
a time, and then held against the type's defaults, fresh configs and a run that counts each layer's rows and calls.
It fails if the shipped table differs from what it finds; `--write` stores the table instead.
"""

import argparse
import gc
import json
import sys
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import diffusers
import transformers
from transformers.initialization import no_init_weights

from autotune.readers.huggingface import facts
from autotune.readers.huggingface.derived_types import DERIVED_TYPES
from experiments import pages
from experiments.model_types.catalogue import Wrapper, all_types, is_wrapper, reference_of
from experiments.model_types.derived import agrees
from experiments.model_types.fitting import TypeFit, UnsupportedError
from experiments.model_types.reference import LibraryModel

TABLE = Path(facts.__file__).with_name(facts.TABLE_FILE)


class Survey:
    """The rows that were found for the types tried so far."""

    def __init__(self) -> None:
        self.rows: dict[str, facts.ModelType] = {}
        self.tried: set[str] = set()
        self.configs = 0

    def add(self, name: str) -> None:
        self._attempt(name, partial(self._wrapper if is_wrapper(name) else self._tower, name))

    def _attempt(self, name: str, find_row: Callable[[], facts.ModelType]) -> None:
        if name not in self.tried:
            self.tried.add(name)
            try:
                self.rows[name] = json.loads(json.dumps(find_row()))
                print(f"{name}: {self.rows[name].get('pattern', 'multimodal')}", flush=True)
            except Exception as reason:  # also whatever the library raises for a type that fits no pattern
                print(f"{name}: refused, {reason!s:.300}", flush=True)

    def _tower(self, name: str, inside: LibraryModel | None = None) -> facts.ModelType:
        try:
            reference = reference_of(name)
        except UnsupportedError:
            if not inside:
                raise
            reference = inside
        fit = TypeFit(name, reference)
        row = fit.row()
        self.configs += fit.configs
        return row

    def _wrapper(self, name: str) -> facts.ModelType:
        wrapper = Wrapper(name)
        for tower, reference in wrapper.references():
            self._attempt(tower, partial(self._tower, tower, reference))
        return wrapper.row(self.rows)


def summary(table: dict[str, facts.ModelType]) -> str:
    names = defaultdict(list)
    for name in sorted(table):
        names[table[name].get("pattern", "multimodal").replace("_", " ")].append(name)
    versions = f"transformers {transformers.__version__} and diffusers {diffusers.__version__}"
    lines = [f"- **{pattern}** ({len(each)}): {', '.join(each)}" for pattern, each in sorted(names.items())]
    wrapped = (textwrap.fill(line, 120, subsequent_indent="  ", break_on_hyphens=False) for line in lines)
    return "\n".join(
        [f"With {versions}, {len(table)} types are read, counting the towers of multimodal ones.", "", *wrapped]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("types", nargs="*", metavar="TYPE", help="only these (all)")
    parser.add_argument("--write", action="store_true", help="store what is found in the shipped table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)

    survey, shipped = Survey(), json.loads(TABLE.read_text("utf-8"))
    names, table = arguments.types or all_types(), shipped
    with no_init_weights():
        differing = [name for name in names if name in DERIVED_TYPES and not agrees(name)]
        fitted = [name for name in names if name not in DERIVED_TYPES]
        for name in sorted(fitted, key=lambda name: not is_wrapper(name)):  # they bring towers
            gc.freeze()  # or else most of the time goes in walking through the imported modules
            survey.add(name)
            table = {name: row for name, row in shipped.items() if name not in survey.tried} | survey.rows
            if arguments.write:
                lines = (f"{json.dumps(name)}: {json.dumps(table[name], sort_keys=True)}" for name in sorted(table))
                TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
    print(f"{len(survey.rows)} of {len(survey.tried)} types agree, on {survey.configs:,} configs.")
    if arguments.write:
        pages.rewrite(
            "reference/model-types.md",
            "types",
            summary(table | {name: each.row for name, each in DERIVED_TYPES.items()}),
        )
    stale = sorted(name for name in table | shipped if table.get(name) != shipped.get(name))
    if stale and not arguments.write:
        print(f"The shipped table differs for {', '.join(stale)}.")
        return 1
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
