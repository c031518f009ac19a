"""Every model type of transformers, with the class that builds it, and the types that join several towers."""

import copy
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import diffusers
import torch
import transformers
from transformers.models.auto import modeling_auto as auto
from transformers.models.auto.configuration_auto import CONFIG_MAPPING

from autotune.readers.huggingface.architectures import TEXT, VISION, architecture_of
from autotune.readers.huggingface.facts import ModelType, TowerEntry
from experiments.model_types.fitting import UnsupportedError, our_weights
from experiments.model_types.keys import LAYERS
from experiments.model_types.reference import LibraryModel, fused, weights_of

DIFFUSION = {"FluxTransformer2DModel": "joint_diffusion", "WanTransformer3DModel": "cross_diffusion"}
# The first table that lists a type says what it is. BERT can be built as a decoder too, and BART as anything.
_KINDS = (
    (auto.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING_NAMES, "encoder_decoder"),
    (auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES, "encoder_decoder"),
    (auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES, "encoder"),
    (auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, "decoder"),
)
_WRAPPERS = (auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES, auto.MODEL_MAPPING_NAMES)


def all_types() -> list[str]:
    return [*CONFIG_MAPPING.keys(), *DIFFUSION]


def is_wrapper(name: str) -> bool:
    return name not in DIFFUSION and {TEXT, VISION} <= CONFIG_MAPPING[name].sub_configs.keys()


def reference_of(name: str) -> LibraryModel:
    if name in DIFFUSION:
        return LibraryModel(getattr(diffusers, name), None, DIFFUSION[name])
    config = CONFIG_MAPPING[name]
    for table, pattern in _KINDS:
        if name in table:
            return LibraryModel(
                _model_class(name, auto.MODEL_MAPPING_NAMES if pattern == "encoder" else table), config, pattern
            )
    if decoder := getattr(transformers, f"{config.__name__.removesuffix('Config')}ForCausalLM", None):
        return LibraryModel(decoder, config, "decoder")
    if hasattr(config, "patch_size") and name in auto.MODEL_MAPPING_NAMES:
        return LibraryModel(_model_class(name, auto.MODEL_MAPPING_NAMES), config, "vision")
    raise UnsupportedError("it is no language model and no vision transformer")


def _model_class(name: str, *tables: Mapping[str, Any]) -> type:
    try:
        found = next(table[name] for table in tables if name in table)
        return getattr(transformers, found if isinstance(found, str) else found[0])
    except Exception as error:
        raise UnsupportedError(f"it has no model class: {error!r:.100}") from None


class Wrapper:
    """A multimodal type, built whole at its default sizes but with few layers."""

    def __init__(self, name: str) -> None:
        self.name, model_class = name, _model_class(name, *_WRAPPERS)
        try:
            self.config = CONFIG_MAPPING[name]()
            self.shallow = copy.deepcopy(self.config)
            for section in (getattr(self.shallow, key) for key in (TEXT, VISION)):
                if hasattr(section, "num_hidden_layers"):
                    section.num_hidden_layers = min(section.num_hidden_layers, LAYERS)
            with torch.device("meta"):
                model = model_class(copy.deepcopy(self.shallow))
            self.weights = list(fused(weights_of(_with_text_sizes(model))))
            self.towers = {key: _tower(model, getattr(self.config, key)) for key in (TEXT, VISION)}
        except Exception as error:
            raise UnsupportedError(f"cannot be built: {error!r:.150}") from None

    def references(self) -> Iterator[tuple[str, LibraryModel]]:
        """Its towers, which may have no class of their own in transformers' tables."""
        generates = any(name.endswith("lm_head") for name, _ in self.weights)
        for key, (_, model_class, has_head) in self.towers.items():
            config = getattr(self.config, key)
            pattern = "vision" if key == VISION else "decoder" if generates else "encoder"
            yield (
                config.model_type,
                LibraryModel(model_class, type(config), pattern, pattern == "decoder" and not has_head),
            )

    def row(self, types: Mapping[str, ModelType]) -> ModelType:
        if getattr(self.config, TEXT).model_type not in types:
            raise UnsupportedError(f"its language model, {getattr(self.config, TEXT).model_type}, is not supported")
        entry = ModelType(parts={key: self._part(key, types) for key in (TEXT, VISION)})
        if self._is_flat():
            entry["is_flat"] = True
        left_out = self._beyond(entry, types, self.shallow.to_dict())
        self._check_bare_sections(entry, types)
        return entry | ({"left_out": left_out} if left_out else {})

    def _part(self, key: str, types: Mapping[str, ModelType]) -> TowerEntry:
        section = getattr(self.config, key).to_dict()
        own = types.get(section["model_type"], {})
        read = [*own.get("keys", {}).values(), *own.get("fixed", ())]
        absent = {name: section.get(name) for name in read if section.get(name) != own.get("defaults", {}).get(name)}
        absent = {name: value for name, value in absent.items() if name not in own.get("fixed", ()) or value}
        absent |= {name: section[name] for name in own.get("required", ())}
        is_open = type(self.config).sub_configs[key] is transformers.AutoConfig
        return TowerEntry(type=section["model_type"], is_open=is_open, absent=absent)

    def _check_bare_sections(self, entry: ModelType, types: Mapping[str, ModelType]) -> None:
        """An absent section has the wrapper's defaults. One that names only its type has that type's."""
        for key, part in entry["parts"].items():
            if not (own := types.get(part["type"])):
                continue
            pairs = [(part["absent"], self.config)]
            if "required" not in own:
                pairs.append(({}, type(self.config)(**{key: {"model_type": part["type"]}})))
            if any(our_weights(own, ours) != our_weights(own, getattr(full, key).to_dict()) for ours, full in pairs):
                raise UnsupportedError(f"it has defaults of its own for {key}")

    def _is_flat(self) -> bool:
        try:
            return getattr(type(self.config)(vocab_size=1234), TEXT).vocab_size == 1234
        except Exception:
            return False

    def _beyond(self, entry: ModelType, types: Mapping[str, ModelType], config: dict[str, Any]) -> list[str]:
        """The modules that the reader's towers do not hold. The towers themselves must agree with the whole model."""
        try:
            towers = architecture_of(config, {**types, self.name: entry}).towers
        except ValueError as error:
            raise UnsupportedError(str(error)) from None
        rest = dict(enumerate(self.weights))
        for key, tower in zip((TEXT, VISION), towers, strict=False):
            prefix, own = f"{self.towers[key][0]}.", types[tower.model_type]
            inside = {
                at
                for at, (name, _) in rest.items()
                if name.startswith(prefix) or (key == TEXT and name.endswith("lm_head"))
            }
            named = re.compile(rf"\.({'|'.join(own.get('left_out', ['$']))})(\.|$)")
            theirs = Counter(weight for name, weight in map(rest.pop, inside) if not named.search(name))
            if our_weights(own, config[key]) != theirs:
                raise UnsupportedError(f"its {key} is built otherwise than {tower.model_type} alone")
        paths = [[step for step in name.split(".") if step != "model"] for name, _ in rest.values()]
        unread = () if len(towers) > 1 else (f"{self.towers[VISION][0]}.",)
        return sorted(
            {path[0] for path, (name, _) in zip(paths, rest.values(), strict=True) if not name.startswith(unread)}
        )


def _with_text_sizes(model: Any) -> Any:
    model.config = model.config.text_config  # the experts' shapes are read against its `hidden_size`
    return model


def _tower(model: torch.nn.Module, config: Any) -> tuple[str, type, bool]:
    """The path and class of the outermost model that `config` builds, and whether that holds `lm_head`."""
    return next(
        (path, type(module), hasattr(module, "lm_head"))
        for path, module in model.named_modules()
        if path and isinstance(module, transformers.PreTrainedModel) and type(module.config) is type(config)
    )
