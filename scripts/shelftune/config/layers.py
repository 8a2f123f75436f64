"""Reading config files, and merging defaults, preset, config.yaml and the command line."""

import argparse
import difflib
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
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
NO_BREAK_SPACE = re.compile(rb"^ *(?:[\w.]+:)?\xc2\xa0", re.MULTILINE)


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
            config = Config.model_validate(merged)
            if not (problems := list(_switched_numbers(user, config.model_dump()))):
                return config
        except ValidationError as error:
            problems = _explain(error, merged)
    listing = "".join(f"\n  {problem}" for problem in problems) + _no_break_hint(own)
    raise UserError(f"The config is not valid. Mend config.yaml or the command line:{listing}")


def _full_training(preset: Layer, user: Layer) -> Layer:
    """A preset's rate would wreck the weights themselves, and its KL needs the base to stay."""
    wanted = isinstance(user.get("train"), dict) and user["train"].get("method") == "full"
    if not wanted or preset.get("train", {}).get("method") == "full":
        return {}
    keys = {"learning_rate": FULL_RATE, "optimizer": "adamw", "quant": "auto", "tool_kl": False}
    return {"train": keys}


class _Slip(yaml.MarkedYAMLError):
    """Its problem includes the fix."""


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently discard the first, with its whole section."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"`{key.value}` is set twice; keep one"
                    raise _Slip(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """YAML reads 010 as 8, 1:30 as 90 and 1.10 as 1.1. As text, each key reads its own way."""
        if node.tag.endswith((":int", ":float")):
            if re.fullmatch(r"[1-9]\d{0,2}\.000", node.value):
                whole, grouped = node.value[:-4], node.value.replace(".", "")
                problem = f"{node.value} can mean two numbers; write {whole} or {grouped}"
                raise _Slip(problem=problem, problem_mark=node.start_mark)
            if re.fullmatch(r"0\d+|.*:.*|\d+\.\d+0", node.value):
                return node.value
        return super().construct_object(node, deep)


def _no_break_hint(path: Path) -> str:
    """Text from a web page has them. They cannot be seen, so an error that they cause misleads."""
    data = path.read_bytes() if path.exists() else b""
    if not (found := NO_BREAK_SPACE.search(data)):
        return ""
    line = data.count(b"\n", 0, found.start()) + 1
    return f"\n{path}, line {line} has a no-break space, which may be the cause. Retype its spaces."


def read_layer(path: Path) -> Layer:
    data = path.read_bytes()
    try:
        # JSON, which Snakemake takes too, is YAML but for its tabs.
        layer = yaml.load(data.expandtabs() if path.suffix == ".json" else data, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        syntax = " Indent with spaces, and put text that holds ': ' or '\\' in single quotes."
        advice = "" if isinstance(error, _Slip) else syntax
        raise UserError(f"{path}{line}: {error.problem}.{advice}{_no_break_hint(path)}") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise UserError(
            f"{path} has a value that looks like a date or a number, and is none ({error}). "
            "Put it in single quotes."
        ) from error
    if not isinstance(layer, dict | None):
        raise UserError(
            f"{path} must hold `key: value` lines, with a space after each colon."
            + _no_break_hint(path)
        )
    try:
        spelt = Counter(_dotted(layer or {}))
    except RecursionError:
        raise UserError(f"{path} has an alias inside the value that it names. Remove it.") from None
    if twice := [key for key, count in spelt.items() if count > 1]:
        raise UserError(f"{path}: `{twice[0]}` is set twice; keep one.")
    return _nest(layer or {})


def check_configfiles(arguments: Sequence[str]) -> None:
    """Snakemake reads those of its command line before the Snakefile can, and may crash on them."""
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
            slips = {name: None for name in value if re.fullmatch(r"\d+|.*:.*", str(name))}
            yield from _unknown_keys(slips, model, f"{prefix}{key}.")


def _switched_numbers(written: Layer, read: Layer, prefix: str = "") -> Iterator[str]:
    """Pydantic takes `true` for the number 1."""
    for key, value in written.items():
        if isinstance(value, dict) and isinstance(read.get(key), dict):
            yield from _switched_numbers(value, read[key], f"{prefix}{key}.")
        elif value is True and read[key] is not True and prefix != "ollama.parameters.":
            yield f"`{prefix}{key}` is no switch. Give it a number."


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
