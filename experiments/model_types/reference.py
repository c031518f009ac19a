"""The matmuls with a weight in a model of transformers or diffusers, as the library itself builds it."""

import ast
import copy
import dataclasses
import inspect
import math
import multiprocessing
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

TOKENS, CONTEXT = 24, 10  # of the run that counts each layer's rows and calls
MAX_RUN_VALUES = 3 * 10**8

# Modules outside the stacks of layers that the reader leaves out, and names.
_LEFT_OUT = re.compile(
    r"(?:^|\.)(pooler|conv[12]|project_in|project_out|embeddings_project|vision_adapter|embedding_projection"
    r"|(?<=^)head)\."
)
_NO_WEIGHT = re.compile(r"bias|scale_shift_table|position|pos_emb|_token|norm|class_emb|cls_|relative")
_PROJECTION = re.compile(r"(?:to_|(add_))?([qkv])(?:_proj|_lin|uery|ey|alue)?(?:_proj)?")
_CROSSING = re.compile(r"encoder_attn|cross_att|EncDecAttention|attn2")
_OPTIONAL_KEY = re.compile(r"""(?:getattr\(\s*(?:self\.)?config,|kwargs\.(?:pop|get)\()\s*"(\w+)"(?:, ([\w.]+)\))?""")


class WeightShape(NamedTuple):
    """A weight that is multiplied."""

    k: int
    n: int
    bias: bool
    rows: int = 0  # known only after a run


class Built(NamedTuple):
    """What the library built from one config."""

    weights: Counter[WeightShape]
    left_out: set[str]
    modules: set[str]  # the names of their classes


@dataclasses.dataclass(frozen=True)
class LibraryModel:
    """One model type. A diffusers model has no config class."""

    model_class: type
    config_class: Any
    pattern: str
    lacks_head: bool = False  # the text tower of a multimodal model, whose wrapper holds `lm_head`

    def defaults(self) -> dict[str, Any]:
        """Every key that the type may read, with what stands in for it."""
        owner = self.config_class or self.model_class
        sources = "".join(inspect.getsource(inspect.getmodule(each)) for each in (owner, self.model_class))
        found = {key: _literal(default) for key, default in _OPTIONAL_KEY.findall(sources)}
        found = {key: value for key, value in found.items() if key not in self.aliases() and not hasattr(owner, key)}
        if not self.config_class:
            return {key: each.default for key, each in list(inspect.signature(owner.__init__).parameters.items())[1:]}
        own = {key for base in owner.__mro__ if base.__name__ != "PreTrainedConfig" for key in _annotations(base)}
        for field in dataclasses.fields(owner):
            if field.name in own:
                found[field.name] = None if field.default is dataclasses.MISSING else field.default
        return found

    def aliases(self) -> dict[str, str]:
        """Other names of the config's fields. transformers lists such a pair either way round."""
        fields = getattr(self.config_class, "__dataclass_fields__", {})
        pairs = getattr(self.config_class, "attribute_map", {}).items()
        if getattr(self.config_class, "model_type", "") == "bloom":  # its code reads this older name
            pairs = [*pairs, ("n_embed", "hidden_size")]
        return dict(pair[::-1] if pair[0] in fields and pair[1] not in fields else pair for pair in pairs)

    def saved(self, config: dict[str, Any]) -> dict[str, Any]:
        """The config as the library would save it."""
        return self.config_class(**copy.deepcopy(config)).to_dict() if self.config_class else self.defaults() | config

    def model(self, config: dict[str, Any]) -> nn.Module:
        with torch.device("meta"):
            if not self.config_class:
                return self.model_class(**config)
            return self.model_class(self.config_class(**copy.deepcopy(config), attn_implementation="eager"))

    def build(self, config: dict[str, Any], *, run: bool = False) -> Built:
        model = self.model(config)
        rows = _in_a_child(partial(self._rows, model)) if run else None
        weights: Counter[WeightShape] = Counter()
        left_out = set()
        for name, weight in fused(weights_of(model)):
            if match := _LEFT_OUT.search(f"{name}."):
                left_out.add(match[1])
            elif rows is None:
                weights[weight] += 1
            elif not re.search(r"\.experts\b|router|patch_emb|patch_conv", name) and name in rows:
                weights.update(weight._replace(rows=each) for each in rows[name] or [0])
        if self.lacks_head:
            weights[WeightShape(model.config.hidden_size, model.config.vocab_size, False, TOKENS if run else 0)] += 1
        return Built(weights, left_out, {type(module).__name__ for module in model.modules()})

    def _rows(self, model: nn.Module) -> dict[str, list[int]]:
        """The rows of each call of each linear layer, in a run on zeros."""
        if sum(tensor.numel() for tensor in (*model.parameters(), *model.buffers())) > MAX_RUN_VALUES:
            raise MemoryError("some of its sizes are not made small")
        rows: dict[str, list[int]] = {}
        for name, module in model.to_empty(device="cpu").eval().named_modules():
            if isinstance(module, nn.Linear | Conv1D):
                calls = rows[name] = []
                module.register_forward_pre_hook(lambda _, a, calls=calls: calls.append(math.prod(a[0].shape[:-1])))
        with torch.no_grad():
            for tensor in (*model.parameters(), *model.buffers()):
                tensor.zero_()
            model(**self._inputs(model))
        return rows

    def _inputs(self, model: nn.Module) -> dict[str, Any]:
        config, takes = model.config, inspect.signature(model.forward).parameters
        ids = torch.full((1, TOKENS), 5)
        if self.pattern == "vision":
            return _image_inputs(config, takes)
        if self.pattern == "joint_diffusion":
            return {
                "hidden_states": torch.zeros(1, TOKENS, config.in_channels),
                "encoder_hidden_states": torch.zeros(1, CONTEXT, config.joint_attention_dim),
                "pooled_projections": torch.zeros(1, config.pooled_projection_dim),
                "timestep": torch.zeros(1),
                "img_ids": torch.zeros(TOKENS, 3),
                "txt_ids": torch.zeros(CONTEXT, 3),
            }
        if self.pattern == "cross_diffusion":
            return {
                "hidden_states": torch.zeros(1, config.in_channels, TOKENS, *config.patch_size[1:]),
                "encoder_hidden_states": torch.zeros(1, CONTEXT, config.text_dim),
                "timestep": torch.zeros(1),
            }
        if "input_features" in takes:
            return {"input_features": torch.zeros(1, config.num_mel_bins, 2 * TOKENS), "decoder_input_ids": ids}
        extra = {"decoder_input_ids": ids, "use_cache": False}
        if "cross_attention_states" in takes:
            extra["cross_attention_states"] = torch.zeros(1, CONTEXT, config.hidden_size)
        return {"input_ids": ids} | {key: value for key, value in extra.items() if key in takes}


def _in_a_child(work: Callable[[], Any]) -> Any:
    """Some models crash torch when they run on zeros."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def answer() -> None:
        try:
            sender.send(work())
        except Exception as error:
            sender.send(RuntimeError(str(error)))

    child = context.Process(target=answer)
    child.start()
    sender.close()
    try:
        result = receiver.recv()
    finally:
        child.join()
    if isinstance(result, Exception):
        raise result
    return result


def _image_inputs(config: Any, takes: Any) -> dict[str, Any]:
    """Every small vision tower is given four patches by four."""
    side = 4 * (config.patch_size if isinstance(config.patch_size, int) else config.patch_size[0])
    channels = getattr(config, "num_channels", None) or getattr(config, "in_channels", 3)
    if "grid_thw" in takes:
        values = channels * config.temporal_patch_size * config.patch_size**2
        return {"hidden_states": torch.zeros(16, values), "grid_thw": torch.tensor([[1, 4, 4]])}
    if "aspect_ratio_ids" in takes:
        return {
            "pixel_values": torch.zeros(1, 1, config.max_num_tiles, channels, side, side),
            "aspect_ratio_ids": torch.tensor([[1]]),
            "aspect_ratio_mask": torch.ones(1, 1, config.max_num_tiles),
        }
    return {"pixel_values": torch.zeros(1, channels, side, side)}


def weights_of(model: nn.Module) -> Iterator[tuple[str, WeightShape]]:
    """Whatever has two or more dimensions is a weight unless it is known not to be, so that nothing odd slips by."""
    for name, module in model.named_modules():
        own = dict(module.named_parameters(recurse=False))
        bias = own.get("bias") is not None
        if isinstance(module, nn.Embedding):
            continue
        if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Conv3d):
            if module.groups == 1 or module.groups != module.in_channels:  # one filter a channel is no matmul
                yield name, WeightShape(module.weight[0].numel(), module.out_channels, bias)
            continue
        for key, tensor in own.items():
            if tensor.dim() < 2 or (not isinstance(module, nn.Linear) and _NO_WEIGHT.search(f"{name}.{key}")):
                continue
            if tensor.dim() == 3 and re.search("expert|moe", name):
                yield from _experts(f"{name}.experts.{key}", tensor, f"{key}_bias" in own, model.config.hidden_size)
            elif key == "weight" and tensor.dim() == 2:
                yield name, WeightShape(*(tensor.shape if isinstance(module, Conv1D) else tensor.shape[::-1]), bias)
            else:
                yield f"{name}.{key}", WeightShape(tensor.numel(), 0, False)


def _experts(name: str, tensor: torch.Tensor, bias: bool, hidden: int) -> Iterator[tuple[str, WeightShape]]:
    """Libraries store an expert's gate and up side by side, either way round. They count as two."""
    halves, width = 2 if "gate_up" in name else 1, tensor[0].numel() // hidden
    weight = WeightShape(width, hidden, bias) if "down" in name else WeightShape(hidden, width // halves, bias)
    yield from [(name, weight)] * (halves * len(tensor))


def fused(weights: Iterator[tuple[str, WeightShape]]) -> Iterator[tuple[str, WeightShape]]:
    """Q, K and V of one attention become one weight. Where it attends to another sequence, only K and V do."""
    groups = defaultdict(list)
    for name, weight in weights:
        parent, _, leaf = name.rpartition(".")
        match = _PROJECTION.fullmatch(leaf)
        if match and not (match[2] == "q" and _CROSSING.search(parent)):
            groups[parent, match[1], weight.k].append((name, weight))
        else:
            yield name, weight
    for (_, _, k), group in groups.items():
        yield group[0][0], WeightShape(k, sum(weight.n for _, weight in group), any(weight.bias for _, weight in group))


def _annotations(owner: type) -> dict[str, Any]:
    return dict(vars(owner).get("__annotations__", {}))


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return None
