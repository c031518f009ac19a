"""A model's matmuls before they are shared out among chips."""

from enum import Enum, auto
from typing import Any, NamedTuple

from cost_models.vocabulary import Activation


class Axis(Enum):
    """The two directions of a mesh of chips, named for what they split."""

    INNER = auto()  # heads, the width of an MLP, the vocabulary
    HIDDEN = auto()


class HeadColumns(NamedTuple):
    """Columns that are split only between whole heads."""

    number: int
    size: int
    may_repeat: bool = False  # with more chips than heads, several chips hold the same one


class MatmulSide(NamedTuple):
    """K or N of a matmul: pieces side by side, each of which is split along `axis`."""

    pieces: tuple[int | HeadColumns, ...]
    axis: Axis | None

    @property
    def size(self) -> int:
        return sum(piece if isinstance(piece, int) else piece.number * piece.size for piece in self.pieces)


def inner(*pieces: int | HeadColumns) -> MatmulSide:
    return MatmulSide(pieces, Axis.INNER)


def hidden(size: int) -> MatmulSide:
    return MatmulSide((size,), Axis.HIDDEN)


def whole(size: int) -> MatmulSide:
    return MatmulSide((size,), None)


class LayerStep(Enum):
    """What a model does to a matmul's input or output."""

    NORM = auto()
    PRODUCT = auto()  # of the gate and the up projection
    SOFTMAX = auto()
    RECURRENCE = auto()  # of linear attention
    SELECTION = auto()  # of the tokens that sparse attention reads
    COMPRESSED_ATTENTION = auto()
    DISPATCH = auto()  # of tokens to their experts
    BIAS = auto()  # where the matmul cannot fuse it
    ACTIVATION = auto()
    ROUTING = auto()
    COMBINATION = auto()  # of the experts' results
    RESIDUAL = auto()
    BACKWARD = auto()  # whatever a backward pass does there, which is not known


class Attending(NamedTuple):
    """The attention whose result a matmul takes."""

    query: HeadColumns
    key: HeadColumns
    tokens: int = 0  # where they are more than the matmul's rows
    is_cross: bool = False
    is_dense: bool = False  # its two products are matmuls of their own
    slides: bool | None = None  # None where only the model's share of sliding layers is known
    cached_size: int = 0  # latent attention decodes against one shared head of this size


class ModelMatmul(NamedTuple):
    """A matmul of the whole model, with the steps around it."""

    name: str
    calls: int
    m: int
    k: MatmulSide
    n: MatmulSide
    batch: int
    bias: bool = False
    activation: Activation = Activation.NONE
    a: str = ""  # the name of its input, where another layer reads or makes that too
    factors: tuple[str, ...] = ()  # the tensors whose element-wise product `a` is
    experts: int = 0  # it has so many weights, of which `batch` are active
    heads: int = 0  # it multiplies two activations for each head of each batch, and has no weight
    is_gathered: bool = False  # every chip needs all of its output
    before: tuple[LayerStep, ...] = ()
    attends: Attending | None = None
    after: tuple[LayerStep, ...] = ()

    @property
    def out(self) -> str:
        return f"{self.name}.out"


class LayerBlock(NamedTuple):
    """Layers that share the start of their names, their calls and their rows."""

    name: str
    calls: int
    m: int
    batch: int = 1

    def layer(self, name: str, k: MatmulSide, n: MatmulSide, **details: Any) -> ModelMatmul:
        return ModelMatmul(self.named(name), self.calls, self.m, k, n, self.batch, **details)

    def named(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name

    def part(self, name: str, calls: int | None = None) -> "LayerBlock":
        return self._replace(name=self.named(name), calls=self.calls if calls is None else calls)
