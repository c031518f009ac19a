"""A Hugging Face `config.json`, expanded into the matmuls that one chip runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autotune.readers.huggingface.architectures import Architecture, Experts, read_architecture
from autotune.readers.listing import Listing, text_frame
from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, Activation, whole_number

DEFAULT_SEQ_LEN = 2048
DEFAULT_DECODE_BATCH = 32
MAX_PHASES = 1000
MAX_TENSOR_PARALLEL = 4096


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """How a model is run. Empty lists take the defaults."""

    seq_lens: tuple[int, ...] = ()
    decode_batches: tuple[int, ...] = ()
    tensor_parallel: int = 1

    def __post_init__(self) -> None:
        whole_number(self.tensor_parallel, "--tensor-parallel", 1, MAX_TENSOR_PARALLEL)
        for flag, sizes in (("--seq-len", self.seq_lens), ("--decode-batch", self.decode_batches)):
            whole_number(len(sizes), f"the number of values of {flag}", 0, MAX_PHASES)
            for size in sizes:
                whole_number(size, flag, 1, MAX_DIMENSION)


class _Matmul(NamedTuple):
    name: str
    calls: int
    m: int
    k: int
    n: int
    batch: int = 1
    bias: bool = False
    activation: Activation = Activation.NONE
    b_batched: bool = False


class _Tokens(NamedTuple):
    """The activations that enter a block, and the chips that share its weights."""

    batch: int
    length: int
    chips: int


def read_model_config(path: Path, deployment: Deployment, *, batch: int) -> Listing:
    """A row for each matmul of each phase, named like `prefill_2048.mlp.up`. Prefill takes `batch` sequences."""
    model, chips = read_architecture(path), deployment.tensor_parallel
    if model.heads % chips or (model.kv_heads % chips and chips % model.kv_heads):
        raise InputError(
            f"{model.heads} attention heads and {model.kv_heads} KV heads cannot be split evenly over {chips} chips; "
            "change --tensor-parallel"
        )
    if model.is_encoder and deployment.decode_batches:
        raise InputError(f"a {model.model_type} model does not decode; drop --decode-batch, and use --batch")
    if model.patch_values and deployment.seq_lens:
        raise InputError(f"this model's image fixes its sequence at {model.positions} tokens; drop --seq-len")
    usual_length = model.positions if model.patch_values else min(DEFAULT_SEQ_LEN, model.positions)
    phases = {
        f"{'encode' if model.is_encoder else 'prefill'}_{length}": _Tokens(batch, length, chips)
        for length in deployment.seq_lens or (usual_length,)
    }
    if not model.is_encoder:
        for users in deployment.decode_batches or (DEFAULT_DECODE_BATCH,):
            phases[f"decode_{users}"] = _Tokens(1, users, chips)
    rows = [_row(phase, matmul) for phase in phases for matmul in _matmuls(model, phase, phases[phase]) if matmul.calls]
    return Listing(table=text_frame(rows), places=tuple(str(row["name"]) for row in rows), notes=model.notes)


def _row(phase: str, matmul: _Matmul) -> dict[str, object]:
    cells = matmul._asdict()
    return {"name": f"{phase}.{cells.pop('name')}", "count": cells.pop("calls"), **cells, "scenario": phase}


def _matmuls(model: Architecture, phase: str, tokens: _Tokens) -> Iterator[_Matmul]:
    if model.patch_values:
        yield _Matmul("patch_embedding", 1, tokens.length - 1, model.patch_values, model.hidden, tokens.batch, True)
    yield from _attention(model, tokens)
    yield from _mlp(
        "mlp", model, tokens, model.intermediate, model.layers - (model.experts.layers if model.experts else 0)
    )
    if model.experts:
        yield from _mixture(model, model.experts, tokens)
    if not model.is_encoder:  # prefill needs the logits of each sequence's last token only
        rows = tokens.length if phase.startswith("decode") else tokens.batch
        yield _Matmul("lm_head", 1, rows, model.hidden, _share(model.vocabulary, tokens.chips))


def _attention(model: Architecture, tokens: _Tokens) -> Iterator[_Matmul]:
    """Decoders get no score and context matmuls: ttnn runs those inside its own attention op."""
    batch, length, chips = tokens
    heads, kv_heads = model.heads // chips, max(model.kv_heads // chips, 1)  # scarce KV heads are replicated
    layers, size = model.layers, model.head_size
    yield _Matmul("attention.qkv", layers, length, model.hidden, (heads + 2 * kv_heads) * size, batch, model.qkv_bias)
    if model.is_encoder:
        yield _Matmul("attention.scores", layers, length, size, length, batch * heads, b_batched=True)
        yield _Matmul("attention.context", layers, length, length, size, batch * heads, b_batched=True)
    yield _Matmul("attention.out", layers, length, heads * size, model.hidden, batch, model.out_bias and chips == 1)


def _mlp(block: str, model: Architecture, tokens: _Tokens, intermediate: int, calls: int) -> Iterator[_Matmul]:
    """A bias after a split K is added once the chips' partial sums are, so it is not the matmul's."""
    batch, length, chips = tokens
    width = _share(intermediate, chips)
    up = _Matmul(f"{block}.up", calls, length, model.hidden, width, batch, model.mlp_bias)
    yield up._replace(name=f"{block}.gate" if model.is_gated else up.name, activation=model.activation)
    if model.is_gated:
        yield up
    yield _Matmul(f"{block}.down", calls, length, width, model.hidden, batch, model.mlp_bias and chips == 1)


def _mixture(model: Architecture, experts: Experts, tokens: _Tokens) -> Iterator[_Matmul]:
    """Tokens are taken to spread evenly over the experts, and each expert to be split over the chips."""
    yield _Matmul("router", experts.layers, tokens.length, model.hidden, experts.total, tokens.batch)
    routed = tokens.batch * tokens.length * experts.per_token
    busy = min(experts.total, routed)
    each = _Tokens(1, _share(routed, busy), tokens.chips)
    yield from _mlp("expert", model, each, experts.intermediate, experts.layers * busy)
    if experts.shared_intermediate:
        yield from _mlp("shared_expert", model, tokens, experts.shared_intermediate, experts.layers)
        yield _Matmul("shared_expert.weight", experts.layers, tokens.length, model.hidden, 1, tokens.batch)


def _share(size: int, parts: int) -> int:
    return -(-size // parts)
