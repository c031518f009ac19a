import json
from pathlib import Path
from typing import NamedTuple

import pytest

from autotune import Deployment
from autotune.model.nodes import Model
from autotune.readers.inputs import load_model
from autotune.tables.rows import Row, read_row, with_defaults

EXAMPLES = Path(__file__).parents[4] / "experiments/examples"


class Expanded(NamedTuple):
    model: Model
    rows: dict[str, Row]  # of its matmuls

    @property
    def listing(self):
        return self.model.listing

    def ops(self, phase):
        """The nodes that are only priced, by name."""
        nodes = (node for node in self.model.nodes if node.scenario == phase and node.op and node.row is None)
        return {node.name.removeprefix(f"{phase}."): node for node in nodes}

    @property
    def notes(self):
        return " ".join(self.listing.notes)

    @property
    def phases(self):
        return self.listing.table["scenario"].unique(maintain_order=True).to_list()

    def of(self, phase):
        """The calls and the shape of each layer."""
        rows = {name.removeprefix(f"{phase}."): row for name, row in self.rows.items() if name.startswith(f"{phase}.")}
        return {name: (row.count, row.workload.shape) for name, row in rows.items()}

    def having(self, column, phase):
        """The layers in which a column is set, with its value."""
        values = {name: getattr(self.rows[f"{phase}.{name}"].workload, column) for name in self.of(phase)}
        return {name: value for name, value in values.items() if value not in (False, "none")}


@pytest.fixture
def examples():
    return EXAMPLES


@pytest.fixture
def expand(tmp_path):
    """Read a config, given as a dict or by the name of an example, with `changes` to its keys and `toml` as rules."""

    def expanded(config, cells=None, *, changes=None, toml=None, **deployment):
        config = json.loads((EXAMPLES / config / "config.json").read_text()) if isinstance(config, str) else config
        (tmp_path / "config.json").write_text(json.dumps(config | changes if changes else config))
        if toml is not None:
            deployment["rules"] = tmp_path / "rules.toml"
            deployment["rules"].write_text(toml)
        model = load_model(tmp_path, cells=cells, deployment=Deployment(**deployment))
        matmuls = model.listing.table.drop_nulls("m").iter_rows(named=True)
        return Expanded(model, {row["name"]: read_row(with_defaults(row, cells or {})) for row in matmuls})

    return expanded
