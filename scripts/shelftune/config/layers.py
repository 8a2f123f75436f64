"""Reading config files, and merging defaults, preset, config.yaml and the command line."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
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


def load_config(overrides: Mapping[str, Any]) -> Config:
    """The validated config of the working folder, with the command line's `overrides` on top."""
    own = Path("config.yaml")
    if not own.exists() and (misnamed := sorted(filter(MISNAMED.fullmatch, os.listdir()))):  # noqa: PTH208
        raise UserError(f"{misnamed[0]} would not be read. Rename it to {own}.")
    chosen = _merge(read_layer(own if own.exists() else BUNDLE / own), _nest(overrides))
    # A blank key falls back to the preset, except `topic`, where null means "keep all".
    user = _without_blanks(chosen)
    if "topic" in chosen and str(chosen["topic"]).strip().lower() in ("null", "none", ""):
        user["topic"] = None
    preset = read_preset(str(user.get("preset", Config().preset)))
    merged = _merge(_merge(preset, _full_training(preset, user)), user)
    # Among the blank keys are the slips that YAML reads as a key with no value.
    problems = list(_unknown_keys(chosen, Config))
    if not problems:
        try:
            return Config.model_validate(merged)
        except ValidationError as error:
            problems = _explain(error, merged)
    listing = "".join(f"\n  {problem}" for problem in problems)
    raise UserError(f"The config is not valid. Mend config.yaml or the command line:{listing}")


def _full_training(preset: Layer, user: Layer) -> Layer:
    """A rate that suits a preset's adapter would wreck the weights themselves."""
    wanted = isinstance(user.get("train"), dict) and user["train"].get("method") == "full"
    if not wanted or preset.get("train", {}).get("method") == "full":
        return {}
    return {"train": {"learning_rate": FULL_RATE, "optimizer": "adamw", "quant": "auto"}}


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently discard the first, with its whole section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` is set twice; keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_layer(path: Path) -> Layer:
    try:
        layer = yaml.load(path.read_bytes(), _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(
            f"{path}{line}: {error.problem}. Indent with spaces, "
            "and put text that holds ': ' or '\\' in single quotes."
        ) from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise UserError(
            f"{path} has a value that looks like a date or a number, and is none ({error}). "
            "Put it in single quotes."
        ) from error
    if not isinstance(layer, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, with a space after each colon.")
    try:
        spelt = Counter(_dotted(layer or {}))
    except RecursionError:
        raise UserError(f"{path} has an alias inside the value that it names. Remove it.") from None
    if twice := [key for key, count in spelt.items() if count > 1]:
        raise UserError(f"{path}: `{twice[0]}` is set twice; keep one.")
    return _nest(layer or {})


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
            slips = {name: None for name in value if re.fullmatch(r"\d+|.*:.*", str(name))}
            yield from _unknown_keys(slips, model, f"{prefix}{key}.")


def _nearest(prefix: str, key: str) -> str:
    def likeness(known: str) -> float:
        name = known.rpartition(".")[2]
        same_section = known == prefix + name
        return difflib.SequenceMatcher(None, key.lower(), name).ratio() + 0.2 * same_section

    return max(schema_keys(), key=likeness)


def _explain(error: ValidationError, merged: Layer) -> list[str]:
    """One line a key. Pydantic reports a union once for each member, under the member's name."""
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
