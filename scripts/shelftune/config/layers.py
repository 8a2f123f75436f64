"""Reading config files, and merging defaults, preset, config.yaml and the command line."""

import argparse
import difflib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import ValidationError

from shelftune.config.schema import Config
from shelftune.errors import UserError
from shelftune.folders import BUNDLE

__all__ = ["load_config"]

Layer = dict[str, Any]

FULL_TRAINING = {"learning_rate": 5e-5, "optimizer": "adamw", "quant": "auto", "tool_kl": False}
"""These undo a LoRA preset's settings: its rate is too high, and whitening needs an adapter."""
MISNAMED = re.compile(r"config\.ya?ml(\.txt|\.ya?ml)?", re.IGNORECASE)
REMOVED_KEYS = {
    "train.distill": ({"false"}, "Training then learns the study rows word for word."),
    "study.engine": ({"transformers", "ollama"}, "A local teacher has only one engine."),
}
"""For each, the harmless values that are still accepted, and what to expect without it."""


def load_config(overrides: Mapping[str, Any]) -> Config:
    """The validated config of the working folder, with the command line's `overrides` on top."""
    own = Path("config.yaml")
    if not own.exists() and (misnamed := sorted(filter(MISNAMED.fullmatch, os.listdir()))):  # noqa: PTH208
        raise UserError(f"{misnamed[0]} would not be read. Rename it to {own}.")
    in_file, given = read_layer(own if own.exists() else BUNDLE / own), _nest(_flat(overrides))
    if "topic" in given:  # Two topics are never mixed.
        in_file.pop("topic", None)
    chosen = dict(_flat(_merge(in_file, given)))
    problems = list(filter(None, map(_wrong_key, chosen, chosen.values())))
    try:
        if not problems:
            return Config.model_validate(_over_preset(chosen))
    except ValidationError as error:
        problems = _wrong_values(error)
    listing = "".join(f"\n  {problem}" for problem in problems)
    raise UserError(f"The config is not valid. Fix config.yaml or the command line:{listing}")


def _over_preset(chosen: Layer) -> Layer:
    """A blank key falls back to the preset, except `topic`, where blank means "keep all"."""
    user = {key: v for key, v in chosen.items() if v is not None or key.startswith("topic")}
    preset = read_preset(str(user.get("preset", Config().preset)))
    if user.get("train.method") == "full" and preset.get("train", {}).get("method") != "full":
        preset = _merge(preset, {"train": FULL_TRAINING})
    return _merge(preset, _nest(item for item in user.items() if item[0] not in REMOVED_KEYS))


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
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                line = key.start_mark.line + 1
                raise UserError(f"{self.name}, line {line}: `{key.value}` is set twice. Keep one.")
        return super().construct_mapping(node, deep)


def read_layer(path: Path, loader: type[yaml.SafeLoader] = _TextLoader) -> Layer:
    try:
        with path.open("rb") as file:
            # Snakemake takes JSON too, whose tabs YAML would refuse.
            layer = json.load(file) if path.suffix == ".json" else yaml.load(file, loader)
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(
            f"{path} cannot be read: {' '.join(str(error).split())}. Save it as UTF-8, with no "
            "tabs or no-break spaces. Put dates, and text with ': ' or '\\', in single quotes."
        ) from error
    if not isinstance(layer, dict | None):
        raise UserError(f"{path} must hold `key: value` lines, with a space after each colon.")
    keys = [key for key, value in _flat(layer or {}) if value]
    sections = {key.rpartition(".")[0] for key in keys}
    if twice := [key for key in keys if keys.count(key) > 1 or key in sections]:
        raise UserError(f"{path}: `{twice[0]}` is set twice. Keep one.")
    return _nest(_flat(layer or {}))


def read_preset(name: str) -> Layer:
    """A preset that has a `preset` key builds on the one that it names."""
    presets = {path.stem: path for path in sorted((BUNDLE / "presets").glob("*.yaml"))}
    if name not in presets:
        raise UserError(
            f"There is no preset `{name}`. Set `preset` to one of: {', '.join(presets)}."
        )
    layer = read_layer(presets[name])
    return _merge(read_preset(layer.pop("preset")), layer) if "preset" in layer else layer


def check_configfiles(arguments: Sequence[str]) -> None:
    """Check --configfile files first: Snakemake reads them early, and crashes on a bad one."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="*", type=Path, default=[])
    as_written({}, parser.parse_known_args(arguments)[0].configfile)


def as_written(overrides: Mapping[str, Any], configfiles: Iterable[Path]) -> Layer:
    """Undo YAML's guesses in those values that Snakemake took from a --configfile."""
    values, texts = dict(_flat(overrides)), {}
    for path in configfiles:
        written = dict(_flat(read_layer(path)))
        for key, guessed in _flat(read_layer(path, yaml.SafeLoader)):
            if key in written and guessed == values.get(key):
                texts[key] = written[key]
    return _nest((key, texts.get(key, value)) for key, value in values.items())


def _flat(layer: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key. A boolean becomes text, or it could pass for 1 or 0."""
    for key, value in layer.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value).lower() if isinstance(value, bool) else value


def _nest(values: Iterable[tuple[str, Any]]) -> Layer:
    """Blanks go first, so that an empty `train:` does not erase a `train.rank` above it."""
    nested: Layer = {}
    for key, value in sorted(values, key=lambda item: item[1] is not None):
        section, dot, rest = key.partition(".")
        nested = _merge(nested, {section: _nest([(rest, value)]) if dot else value})
    return nested


def _merge(lower: Layer, upper: Layer) -> Layer:
    merged = dict(lower)
    for key, value in upper.items():
        both_sections = isinstance(value, dict) and isinstance(lower.get(key), dict)
        merged[key] = _merge(lower[key], value) if both_sections else value
    return merged


def schema_keys(annotation: Any = Config, prefix: str = "") -> Iterator[str]:
    """Every key and section, spelt with dots."""
    for member in get_args(annotation):
        yield from schema_keys(member, prefix)
    for name, field in getattr(annotation, "model_fields", {}).items():
        yield prefix + name
        yield from schema_keys(field.annotation, f"{prefix}{name}.")


KEYS = list(schema_keys())


def _wrong_key(key: str, value: Any) -> str | None:
    """Blank keys are checked too, as YAML reads a typo such as {rank:4} as a key with no value."""
    section, _, name = key.rpartition(".")
    if unspaced := re.search(r"([^.:]*):(.*)", key):
        return f"`{key}` lacks a space. Write `{unspaced[1]}: {unspaced[2]}`."
    if name.isdigit():
        where = f"`{section}`" if section else "the config"
        return f"A number in {where} is cut at a comma. Write it without one, as in 250000."
    if key in REMOVED_KEYS:
        harmless, effect = REMOVED_KEYS[key]
        is_set = value is not None and str(value).lower() not in harmless
        return f"`{key}` has been removed. Delete it from your config. {effect}" if is_set else None
    if key not in KEYS and section != "ollama.parameters":
        return f"`{key}` is not a key. Did you mean `{_nearest(section, name)}`?"
    inner = [known for known in KEYS if known.startswith(f"{key}.") and key != "topic"]
    if inner and value not in (None, {}):
        return f"`{key}` is {value!r}: input should be a section with keys such as `{inner[0]}`."
    return None


def _nearest(section: str, name: str) -> str:
    def likeness(known: str) -> float:
        its_section, _, its_name = known.rpartition(".")
        ratio = difflib.SequenceMatcher(None, name.lower(), its_name).ratio()
        return ratio + 0.2 * (its_section == section)

    return max(KEYS, key=likeness)


def _wrong_values(error: ValidationError) -> list[str]:
    """One line for each key, although pydantic reports a union once for each of its members."""
    reasons: dict[str, list[str]] = {}
    for detail in error.errors():
        key = ".".join(map(str, detail["loc"][:2]))
        shown = "" if isinstance(detail["input"], dict) else f" is {detail['input']!r}"
        reason = detail["msg"].removeprefix("Value error, ")
        reasons.setdefault(f"`{key}`{shown}", []).append(reason[0].lower() + reason[1:])
    return [f"{given}: {'; or '.join(dict.fromkeys(found))}." for given, found in reasons.items()]
