"""A Hugging Face `config.json`, expanded into the ops that one chip runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autotune.model.listing import Listing, text_frame
from autotune.model.nodes import Model
from autotune.readers.huggingface.architectures import read_architecture
from autotune.readers.huggingface.deployment import Deployment, PhaseKind
from autotune.readers.huggingface.layer_rules import read_rules
from autotune.readers.huggingface.mesh import ChipMatmul, Mesh, backward, call_of
from autotune.readers.huggingface.notes import model_notes, rule_notes
from autotune.readers.huggingface.phases import ModelPhase, phases_of
from autotune.readers.huggingface.rows import ModelRow, row_of, with_ops_between
from autotune.readers.huggingface.splitting import piece_width, pieces_needed
from autotune.readers.rows import nodes_of
from autotune.readers.tensors import joined_model
from autotune.readers.tunable_attention import with_tunable_attention
from autotune.tables import columns
from autotune.tables.cells import parse_cells
from autotune.tables.rows import Row, read_row, with_defaults
from cost_models.errors import InputError
from cost_models.problem.workload import MAX_BATCH
from cost_models.vocabulary import whole_number


def read_model_config(path: Path, deployment: Deployment, cells: Mapping[str, object]) -> Model:
    """A row for each matmul of each phase, named like `prefill_2048.mlp.up`. `cells` are the user's flags."""
    flags, mesh = parse_cells(columns.WORKLOAD, cells), Mesh.of(deployment)
    towers, notes = read_architecture(path, model_type=deployment.model_type)
    if mesh.expert_groups > 1 and not towers[0].facts.experts:
        raise InputError("this model has no experts; drop --expert-parallel")
    rules = read_rules(Path(deployment.rules)) if deployment.rules else []
    phases = phases_of(towers, deployment, whole_number(flags.get("batch", 1), "batch", 1, MAX_BATCH))
    rows, said = [], [*notes, *model_notes(phases, flags)]
    for phase in phases:
        if phase.stage is PhaseKind.VISION and phase.tower.facts.heads % mesh.inner:
            said.append(f"Each chip runs the whole vision tower, whose heads do not split over {mesh.inner} chips.")
            calls = _calls(phase, Mesh(), deployment)
        else:
            calls = _calls(phase, mesh, deployment)
        rows += [row_of(phase, call, flags, rules) for call in calls]
    readable = list(_readable(rows, cells))
    said += rule_notes(rules, rows, all_phases=not deployment.phases)
    said += _split_wide_layers(readable)
    listing = Listing(
        table=text_frame([row.cells for row in rows]),
        places=tuple(f"{row.phase.name}.{row.call.name}" for row in rows),
        notes=tuple(dict.fromkeys(said)),
    )
    nodes, notes_on_flags = nodes_of(listing, cells)
    return joined_model(*with_tunable_attention(listing, list(with_ops_between(rows, nodes)), cells), notes_on_flags)


def _calls(phase: ModelPhase, mesh: Mesh, deployment: Deployment) -> list[ChipMatmul]:
    calls = [call_of(layer, mesh, phase.stack) for layer in phase.layers]
    is_trained = deployment.training and (phase.stage is not PhaseKind.DECODE or phase.tower.pattern != "decoder")
    return calls + [gradient for call in reversed(calls) if is_trained for gradient in backward(call)]


def _readable(rows: Sequence[ModelRow], cells: Mapping[str, object]) -> Iterator[tuple[ModelRow, Row]]:
    for row in rows:
        with suppress(InputError):  # the sweep names such a row, and goes on without it
            yield row, read_row(with_defaults(row.cells, cells))


def _split_wide_layers(rows: Sequence[tuple[ModelRow, Row]]) -> Iterator[str]:
    """A weight is cut alike in every phase, since they share it."""
    uses = defaultdict(list)
    for row, read in rows:
        if row.call.has_weight and not row.call.transpose_b:
            uses[row.call.b].append((row, read))
    for group in uses.values():
        if (pieces := pieces_needed([(read.workload, read.board) for _, read in group])) > 1:
            for row, read in group:
                n = read.workload.n
                row.pieces = pieces
                row.cells |= {"n": piece_width(n, pieces), "count": read.count * pieces}
            yield (
                f"{row.call.name} is too wide for any plan under its placement, so its {n:,} columns are split into "
                f"{pieces} matmuls of {piece_width(n, pieces):,}."
            )
