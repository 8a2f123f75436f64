"""Reading config files, and merging defaults, preset, config.yaml and the command line."""

import argparse
import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE

__all__ = ["load_config"]

Layer = dict[str, Any]

FULL_RATE = 5e-5
MISNAMED = re.compile(r"config\.ya?ml(\.txt|\.ya?ml)?", re.IGNORECASE)
REMOVED_KEYS = {
    "train.distill": ("false", "Training then learns the study rows word for word."),
}
"""For each, the value that changes nothing and is still accepted, and what to expect without it."""


def load_config(overrides: Mapping[str, Any]) -> Config:
    """The validated config of the working folder, with the command line's `overrides` on top."""
    own = Path("config.yaml")
    if not own.exists() and (misnamed := sorted(filter(MISNAMED.fullmatch, os.listdir()))):  # noqa: PTH208
        raise UserError(f"{misnamed[0]} would not be read. Rename it to {own}.")
    chosen = _merge(read_layer(own if own.exists() else BUNDLE / own), _nest(overrides))
    _drop_removed_keys(chosen)
    # A blank key falls back to the preset, except `topic`, where null means "keep all".
    user = _without_blanks(chosen)
    if "topic" in chosen and str(chosen["topic"]).strip().lower() in ("null", "none", ""):
        user["topic"] = None
    preset = read_preset(str(user.get("preset", Config().preset)))
    merged = _merge(_merge(preset, _full_training(preset, user)), user)
    # Blank keys are checked too, as YAML reads a typo such as {rank:4} as a key with no value.
    problems = list(_unknown_keys(chosen, Config))
    if not problems:
        try:
            return Config.model_validate(merged)
        except ValidationError as error:
            problems = _explain(error, merged)
    listing = "".join(f"\n  {problem}" for problem in problems)
    raise UserError(f"The config is not valid. Fix config.yaml or the command line:{listing}")


def _drop_removed_keys(layer: Layer) -> None:
    for key, (harmless, effect) in REMOVED_KEYS.items():
        section, name = key.split(".")
        value = layer[section].pop(name, None) if isinstance(layer.get(section), dict) else None
        if value is not None and str(value).lower() != harmless:
            raise UserError(f"`{key}` has been removed. Delete it from your config. {effect}")


def _full_training(preset: Layer, user: Layer) -> Layer:
    """Undo a LoRA preset's settings: its rate is too high, and KL needs an unchanged base."""
    wanted = isinstance(user.get("train"), dict) and user["train"].get("method") == "full"
    if not wanted or preset.get("train", {}).get("method") == "full":
        return {}
    keys = {"learning_rate": FULL_RATE, "optimizer": "adamw", "quant": "auto", "tool_kl": False}
    return {"train": keys}


class _TextLoader(yaml.SafeLoader):
    """Reads each value but null as text, which the schema then parses by the key's own type.

    YAML's guesses would turn the revision 0123456 into 42798, and `tool_rows: yes` into 1.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in found if tag.endswith((":null", ":merge"))]
        for first, found in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """PyYAML lets a repeated key silently discard the first, with its whole section."""
        _check_repeats(self.name, [str(key.value) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def _check_repeats(file: str, keys: Iterable[str]) -> None:
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise UserError(f"{file}: `{twice[0]}` is set twice. Keep one.")


def read_layer(path: Path) -> Layer:
    try:
        with path.open("rb") as file:
            # Snakemake takes JSON too, whose tabs YAML would refuse.
            layer = json.load(file) if path.suffix == ".json" else yaml.load(file, _TextLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(
            f"{path} cannot be read: {' '.join(str(error).split())}. Save it as UTF-8, indent "
            "with spaces, and put text that holds ': ' or '\\' in single quotes."
        ) from error
    if not isinstance(layer, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, with a space after each colon.")
    _check_repeats(str(path), _dotted(layer or {}))
    return _nest(layer or {})


def check_configfiles(arguments: Sequence[str]) -> None:
    """Check --configfile files first: Snakemake reads them early, and crashes on a bad one."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    for path in parser.parse_known_args(arguments)[0].configfile:
        read_layer(path)


def _dotted(layer: Mapping[Any, Any], prefix: str = "") -> Iterator[str]:
    for key, value in layer.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        elif isinstance(key, str):
            yield prefix + key


def read_preset(name: str) -> Layer:
    presets = {path.stem: path for path in sorted((BUNDLE / "presets").glob("*.yaml"))}
    if name not in presets:
        raise UserError(
            f"There is no preset `{name}`. Set `preset` to one of: {', '.join(presets)}."
        )
    return read_layer(presets[name])


def _nest(layer: Mapping[Any, Any]) -> Layer:
    """Accept `train.epochs: 2`, the spelling that messages and docs use."""
    nested: Layer = {}
    for key, value in layer.items():
        section, dot, rest = str(key).partition(".")
        nested = _merge(nested, {section: _nest({rest: value}) if dot else value})
    return nested


def _merge(lower: Layer, upper: Layer) -> Layer:
    merged = dict(lower)
    for key, value in upper.items():
        both_sections = isinstance(value, dict) and isinstance(lower.get(key), dict)
        merged[key] = _merge(lower[key], value) if both_sections and key != "topic" else value
    return merged


def _without_blanks(layer: Layer) -> Layer:
    return {
        key: _without_blanks(value) if isinstance(value, dict) else value
        for key, value in layer.items()
        if value is not None
    }


def _section(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)


def schema_keys(model: type[BaseModel] = Config, prefix: str = "") -> Iterator[str]:
    """Every key and section, spelt with dots."""
    for name, field in model.model_fields.items():
        yield prefix + name
        if section := _section(field.annotation):
            yield from schema_keys(section, f"{prefix}{name}.")


def _unknown_keys(layer: Layer, model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for key, value in layer.items():
        if ":" in str(key):
            yield f"`{prefix}{key}` lacks a space. Write `{str(key).replace(':', ': ', 1)}`."
        elif str(key).isdigit():
            where = f"`{prefix.rstrip('.')}`" if prefix else "the config"
            yield f"A number in {where} is cut at a comma. Write it without one, as in 250000."
        elif key not in model.model_fields:
            yield f"`{prefix}{key}` is not a key. Did you mean `{_nearest(prefix, str(key))}`?"
        elif isinstance(value, dict) and (section := _section(model.model_fields[key].annotation)):
            yield from _unknown_keys(value, section, f"{prefix}{key}.")
        elif isinstance(value, dict):  # Any key may stand in it, as in `ollama.parameters`.
            typos = {name: None for name in value if re.fullmatch(r"\d+|.*:.*", str(name))}
            yield from _unknown_keys(typos, model, f"{prefix}{key}.")


def _nearest(prefix: str, key: str) -> str:
    def likeness(known: str) -> float:
        name = known.rpartition(".")[2]
        same_section = known == prefix + name
        return difflib.SequenceMatcher(None, key.lower(), name).ratio() + 0.2 * same_section

    return max(schema_keys(), key=likeness)


def _explain(error: ValidationError, merged: Layer) -> list[str]:
    """One line for each key, although pydantic reports a union once for each of its members."""
    known = set(schema_keys())
    reasons: dict[str, list[str]] = {}
    for detail in error.errors():
        key = ""
        for part in detail["loc"]:
            if (longer := f"{key}.{part}".lstrip(".")) in known:
                key = longer
        reason = detail["msg"].removeprefix("Value error, ")
        if detail["type"] == "model_type":
            keys = [name.rpartition(".")[2] for name in known if name.startswith(f"{key}.")]
            reason = f"Input should be a section with keys such as {', '.join(sorted(keys)[:3])}"
        reasons.setdefault(key, []).append(reason[0].lower() + reason[1:])
    lines = []
    for key, found in reasons.items():
        value: Any = merged
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        shown = "" if value is None or isinstance(value, dict) else f" is {value!r}"
        lines.append(f"`{key}`{shown}: {'; or '.join(dict.fromkeys(found))}.")
    return lines
