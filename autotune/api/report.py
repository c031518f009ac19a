"""`report`: choose the view of some result folders, and write it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from autotune.results.folders import open_folders
from autotune.results.layer_table import LAYERS_FILE
from autotune.results.result_tables import BEST_FILE, CANDIDATES_FILE, TRIALS_FILE
from autotune.support.files import write_text
from autotune.tables.files import PARQUET_SUFFIXES, TEXT_SEPARATORS, write_table
from autotune.views.blocks import Block
from autotune.views.markdown import markdown
from autotune.views.sources import Sources
from autotune.views.views import choose_view
from cost_models.errors import InputError
from cost_models.versions import FORMAT_VERSION
from cost_models.vocabulary import Provenance, whole_number

MAX_TOP = 1_000_000
_STAMP = {"provenance": str(Provenance.MODELED), "format_version": FORMAT_VERSION}
_PAGES, _MARKDOWN = (".html", ".htm"), (".md", ".markdown")


@dataclass(frozen=True, kw_only=True)
class Report:
    """Every time in it is predicted, but for those called measured."""

    view: str  # configs, model or comparison
    table: pl.DataFrame  # a row for each config, or for each layer of each run
    totals: pl.DataFrame  # a row for each run, board and scenario
    left_out: pl.DataFrame  # the layers that failed or are not modelled
    notes: tuple[str, ...]
    blocks: tuple[Block, ...] = field(repr=False)

    @property
    def markdown(self) -> str:
        return markdown(self.blocks)

    def to_json(self) -> dict[str, Any]:
        frames = {"rows": self.table, "totals": self.totals, "left_out": self.left_out}
        return _STAMP | {"view": self.view, "notes": self.notes} | {name: frames[name].to_dicts() for name in frames}


def report(
    *folders: Path | str, workload: str | int | None = None, top: int | None = None, out: Path | str | None = None
) -> Report:
    """Report on the folders of runs or sweeps; the first is what the others are held against.

    `workload` is a layer's name or a workload's number. `top` limits what is shown in words, not `table`. `out` is
    written by its suffix: CSV, TSV, Parquet, Markdown or HTML.
    """
    if top is not None:
        whole_number(top, "top", 1, MAX_TOP)
    if out is not None:
        _check_out(Path(out))
    sources = Sources(open_folders([Path(folder) for folder in folders]))
    chosen = None if workload is None else sources.layer_called(workload)
    view = choose_view(sources, chosen, top=top)
    result = Report(
        view=view.name,
        table=view.table.with_columns(pl.lit(value).alias(name) for name, value in _STAMP.items()),
        totals=sources.totals.drop("has_change_list"),
        left_out=sources.left_out,
        notes=tuple(view.notes),
        blocks=tuple(view.blocks),
    )
    if out is None:
        return result
    if Path(out).suffix.lower() in _PAGES:
        from autotune.views.page.building import page  # only a page needs plotly

        write_text(Path(out), page(sources, chosen, top=top))
    elif Path(out).suffix.lower() in _MARKDOWN:
        write_text(Path(out), result.markdown)
    else:
        write_table(result.table, out)
    return result


def _check_out(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() not in (*_PAGES, *_MARKDOWN, *PARQUET_SUFFIXES, *TEXT_SEPARATORS):
        raise InputError(f"cannot write a report to {out}; name a file that ends in .html, .md, .csv, .tsv or .parquet")
    if out.name in (BEST_FILE, CANDIDATES_FILE, TRIALS_FILE, LAYERS_FILE) and (out.parent / BEST_FILE).exists():
        raise InputError(f"{out} is a table of a run or a sweep, and would be lost; name another file")
