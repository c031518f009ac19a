"""One chip's share of each layer, and what the chips must then exchange."""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

from autotune.readers.huggingface.deployment import Deployment
from autotune.readers.huggingface.layers import Attending, Axis, HeadColumns, LayerStep, MatmulSide, ModelMatmul
from cost_models.errors import InputError
from cost_models.vocabulary import Activation


class ChipMatmul(NamedTuple):
    """A matmul as one chip runs it."""

    name: str
    calls: int
    m: int
    k: int
    n: int
    batch: int
    a: str  # the names of its tensors
    b: str
    has_weight: bool
    b_batched: bool = False
    bias: bool = False
    activation: Activation = Activation.NONE
    transpose_a: bool = False
    transpose_b: bool = False
    factors: tuple[str, ...] = ()  # the tensors whose element-wise product A is
    k_chips: int = 1  # the chips that split K, each of which makes a partial sum
    n_chips: int = 1
    is_gathered: bool = False
    dispatched: str = ""  # "a" or "out": that tensor's tokens travel to their experts' chips, or back
    expert_groups: int = 1
    before: tuple[LayerStep, ...] = ()
    attends: Attending | None = None  # with this chip's heads
    after: tuple[LayerStep, ...] = ()

    @property
    def out(self) -> str:
        return f"{self.name}.out"

    @property
    def collectives(self) -> list[tuple[str, str, int]]:
        """Each as its op, the tensor that it works on, and its chips."""
        every = (
            ("all_to_all", "a", self.expert_groups if self.dispatched == "a" else 1),
            ("all_reduce", "out", self.k_chips),
            ("all_gather", "out", self.n_chips if self.is_gathered else 1),
            ("all_to_all", "out", self.expert_groups if self.dispatched == "out" else 1),
        )
        return [(op, tensor, chips) for op, tensor, chips in every if chips > 1]


class Mesh(NamedTuple):
    """The numbers of chips that split each direction of a model."""

    inner: int = 1
    hidden: int = 1
    expert_groups: int = 1

    @classmethod
    def of(cls, deployment: Deployment) -> Self:
        """A mesh of one row or one column is plain tensor parallelism."""
        sides = deployment.mesh if isinstance(deployment.mesh, tuple) else (deployment.tensor_parallel, 1)
        chips, groups = math.prod(sides), deployment.expert_parallel
        if chips > 1 and chips % groups:
            raise InputError(f"--expert-parallel {groups} does not divide the {chips} chips into equal groups")
        return cls(*((chips, 1) if 1 in sides else sides), groups)

    def of_one_expert(self) -> "Mesh":
        """The group of chips that shares an expert."""
        inner_groups = math.gcd(self.inner, self.expert_groups)
        return Mesh(self.inner // inner_groups, max(self.hidden * inner_groups // self.expert_groups, 1))

    def chips(self, side: MatmulSide) -> int:
        return {Axis.INNER: self.inner, Axis.HIDDEN: self.hidden, None: 1}[side.axis]

    def share(self, side: MatmulSide) -> int:
        return sum(_piece_share(piece, self.chips(side)) for piece in side.pieces)


def call_of(layer: ModelMatmul, mesh: Mesh, stack: str) -> ChipMatmul:
    """A bias or an activation follows the sum over chips that a split K needs, so it is then not the matmul's."""
    batch, dispatched, expert_groups = layer.batch, "", mesh.expert_groups
    if layer.heads:
        batch *= _piece_share(HeadColumns(layer.heads, 1), mesh.inner)
    if layer.experts:
        if layer.experts % mesh.expert_groups:
            raise InputError(
                f"{layer.experts} experts cannot be spread evenly over --expert-parallel {mesh.expert_groups}"
            )
        if LayerStep.DISPATCH in layer.before:
            dispatched = "a"
        else:
            dispatched = "out" if LayerStep.COMBINATION in layer.after else ""
        batch, mesh = -(-batch // mesh.expert_groups), mesh.of_one_expert()
    is_whole_sum = mesh.chips(layer.k) == 1
    b_batched = bool(layer.heads or layer.experts)
    is_fused = {
        LayerStep.BIAS: not layer.bias or (is_whole_sum and not b_batched),
        LayerStep.ACTIVATION: layer.activation is Activation.NONE or is_whole_sum,
    }
    return ChipMatmul(
        name=layer.name,
        calls=layer.calls,
        m=layer.m,
        k=mesh.share(layer.k),
        n=mesh.share(layer.n),
        batch=batch,
        a=layer.a or f"{layer.name}.in",
        b=f"{layer.name}.b" if layer.heads else f"{stack}.{layer.name}.weight",
        has_weight=not layer.heads,
        b_batched=b_batched,
        bias=layer.bias and is_fused[LayerStep.BIAS],
        activation=layer.activation if is_whole_sum else Activation.NONE,
        factors=layer.factors,
        k_chips=mesh.chips(layer.k),
        n_chips=mesh.chips(layer.n),
        is_gathered=layer.is_gathered,
        dispatched=dispatched,
        expert_groups=expert_groups,
        before=layer.before,
        attends=_heads_of_one_chip(layer.attends, mesh.inner) if layer.attends else None,
        after=(*(step for step, fused in is_fused.items() if not fused), *layer.after),
    )


def _heads_of_one_chip(attends: Attending, chips: int) -> Attending:
    query, key = (each._replace(number=_piece_share(each, chips) // each.size) for each in (attends.query, attends.key))
    return attends._replace(query=query, key=key)


def backward(call: ChipMatmul) -> Iterator[ChipMatmul]:
    """The gradients of A and of B, from that of the output. A weight's gradient sums over the whole batch."""
    gradient = f"{call.name}.grad"
    plain = ChipMatmul(call.name, call.calls, call.m, call.k, call.n, call.batch, gradient, call.b, call.has_weight)
    yield plain._replace(
        name=f"{call.name}.grad_input",
        k=call.n,
        n=call.k,
        b_batched=call.b_batched,
        transpose_b=True,
        k_chips=call.n_chips,
        dispatched={"a": "out", "out": "a", "": ""}[call.dispatched],
        expert_groups=call.expert_groups,
        after=(LayerStep.BACKWARD,),
    )
    yield plain._replace(
        name=f"{call.name}.grad_weight",
        m=call.k,
        k=call.m if call.b_batched else call.m * call.batch,
        batch=call.batch if call.b_batched else 1,
        a=f"{call.name}.saved",
        b=gradient,
        has_weight=False,
        b_batched=call.b_batched,
        transpose_a=True,
    )


def _piece_share(piece: int | HeadColumns, chips: int) -> int:
    if isinstance(piece, int):
        return -(-piece // chips)
    if piece.number % chips and not (piece.may_repeat and chips % piece.number == 0):
        raise InputError(
            f"{piece.number} {'KV' if piece.may_repeat else 'attention'} heads cannot be split evenly over "
            f"{chips} chips; change --tensor-parallel or --mesh"
        )
    return max(piece.number // chips, 1) * piece.size
