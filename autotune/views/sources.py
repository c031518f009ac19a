"""The tables that every view draws on, each worked out when first asked for."""

import difflib
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from autotune.results.folders import Folder, damaged
from autotune.results.result_tables import CANDIDATES_FILE
from autotune.views.configs import with_measurements
from autotune.views.figures import Record
from autotune.views.layers import MODEL, labelled_totals, layers, model_labels, model_name, term_totals
from autotune.views.matching import match
from cost_models.errors import InputError

_NUMBERS_LISTED = 8


@dataclass(frozen=True)
class Sources:
    folders: Sequence[Folder]

    @property
    def is_one_run(self) -> bool:
        return len(self.folders) == 1

    @cached_property
    def layers(self) -> pl.DataFrame:
        return pl.concat([layers(folder) for folder in self.folders])

    def layers_of(self, folder: Folder) -> pl.DataFrame:
        return self.layers.filter(pl.col("run") == folder.label)

    @cached_property
    def totals(self) -> pl.DataFrame:
        return pl.concat([labelled_totals(folder, self.layers_of(folder)) for folder in self.folders])

    @cached_property
    def _varied(self) -> list[str]:
        return [name for name in MODEL if name == "scenario" or self.totals[name].n_unique() > 1]

    def name_of(self, row: Record) -> str:
        """What tells the model of a layer or a total from the others."""
        return model_name(row, self._varied)

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The change lists, in which each row has its model and the `layer` that the page opens for it."""
        keys = ["run", "workload_id", "scenario"]
        changes = pl.concat([each.changes.with_columns(run=pl.lit(each.label)) for each in self.folders])
        weak_evidence = pl.when(extrapolated=1, changed=1).then("evidence_reason")
        firsts = self.layers.group_by(keys).agg(pl.first("layer"))
        named = self.layers.group_by(*keys, "name").agg(named_layer=pl.first("layer"))
        return (
            changes.join(firsts, on=keys, nulls_equal=True, maintain_order="left")
            .join(named, on=[*keys, "name"], how="left", nulls_equal=True, maintain_order="left")
            .with_columns(layer=pl.coalesce("named_layer", "layer"))
            .join(
                self.layers.select("run", "layer", "device", "doubt", weak_evidence=weak_evidence),
                on=["run", "layer"],
                maintain_order="left",
            )
        )

    @cached_property
    def ops(self) -> pl.DataFrame:
        return pl.concat([folder.ops.with_columns(**model_labels(folder)) for folder in self.folders])

    @cached_property
    def terms(self) -> pl.DataFrame:
        return pl.concat([term_totals(folder, self.layers_of(folder)) for folder in self.folders])

    @cached_property
    def left_out(self) -> pl.DataFrame:
        return pl.concat([folder.left_out for folder in self.folders])

    @cached_property
    def matched(self) -> pl.DataFrame | None:
        """The runs against each other or, within one run, its boards. None where there are not two."""
        sides = self.layers.partition_by("device" if self.is_one_run else "run", as_dict=True)
        return match({str(label): side for (label,), side in sides.items()}) if len(sides) > 1 else None

    def candidates(self, folder: Folder, wanted: pl.Expr) -> pl.DataFrame:
        """The stored plans of the wanted workloads, each of which has its winner among them."""
        candidates = folder.candidates(wanted)
        winners = candidates.filter(pl.col("role") == "best")["workload_id"]
        if not winners.sort().equals(folder.winners.filter(wanted)["workload_id"].sort()):
            raise damaged(folder.path / CANDIDATES_FILE)
        return with_measurements(candidates, self.layers_of(folder))

    def layer_called(self, workload: str | int) -> dict[str, Any]:
        """The first run's layer with that name, else with that number. An int is always a number."""
        folder = self.folders[0]
        own = self.layers_of(folder)
        found = own.filter(pl.col("name") == workload) if isinstance(workload, str) else own.clear()
        if found.is_empty():
            found = own.filter(pl.col("number").cast(pl.String) == str(workload).removeprefix("#"))
        distinct = found.unique("number", keep="first", maintain_order=True).to_dicts()
        if len(distinct) != 1:
            raise InputError(f"{folder.path} has {_why_not_one(folder, distinct, str(workload))}")
        return distinct[0]


def _why_not_one(folder: Folder, found: list[dict[str, Any]], name: str) -> str:
    called = f"called {reprlib.repr(name)}"
    if found:
        numbers = ", ".join(f"{row['number']} ({model_name(row, MODEL[1:])})" for row in found[:_NUMBERS_LISTED])
        return f"{len(found):,} workloads {called}; give --workload a number, such as {numbers}"
    if errors := folder.left_out.filter(pl.col("name") == name)["error"].to_list():
        return f"no configs for the layer {called}, which was left out: {errors[0]}"
    near = difflib.get_close_matches(name[:200], folder.uses["name"].drop_nulls().unique().sort().to_list(), n=1)
    hint = f", such as {near[0]!r}," if near else ""
    return f"no workload {called}; give --workload a name{hint} or a number from 1 to {folder.winners.height}"
