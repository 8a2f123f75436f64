"""Makes config.schema.json from the pydantic model, with the manual's words for each key.

make schema
"""

import json
import re

from shelftune.config.schema import Config
from shelftune.folders import BUNDLE

FILE = BUNDLE / "config.schema.json"
ROW = re.compile(r"^\| (`[a-z_.0-9]+`(?:, `[a-z_.0-9]+`)*) \|.*\| (.+) \|$", re.MULTILINE)
TEXT_TOO = re.compile(r"topic(\.keywords)?|extract\..*|export\.quantize")
"""These keys also take a plain line, which their validators read."""


def meanings():
    """The last cell of each key's row in the manual's tables. configuration.md's comes last."""
    pages = sorted((BUNDLE / "docs").glob("*.md"), key=lambda p: (p.stem == "configuration", p))
    rows = (row for page in pages for row in ROW.findall(page.read_text("utf-8")))
    return {
        key.strip("`"): re.sub(r"\[([^\]]+)\]\([^)]+\)", r"\1", meaning)
        for keys, meaning in rows
        for key in keys.split(", ")
    }


def editor_schema():
    """As in config.yaml, a key may be blank or have dots. Defaults depend on the preset."""
    whole, described = Config.model_json_schema(), meanings()

    def section(schema, prefix):
        keys = {name: key(value, prefix + name) for name, value in schema["properties"].items()}
        others = {"patternProperties": {r"\.": {}}, "additionalProperties": False}
        return {"type": "object", "properties": keys, **others}

    def member(schema, name):
        if "$ref" in schema:
            return section(whole["$defs"][schema["$ref"].rpartition("/")[2]], f"{name}.")
        return {k: v for k, v in schema.items() if k not in ("title", "default", "description")}

    def key(schema, name):
        members = [member(each, name) for each in schema.get("anyOf", [schema])]
        is_plain = members[0].get("type") in ("integer", "number", "boolean")
        members += [{"type": "string"}] * bool(TEXT_TOO.fullmatch(name) and not is_plain)
        members += [{"type": "null"}] * ({"type": "null"} not in members)
        return ({"description": described[name]} if name in described else {}) | {"anyOf": members}

    dialect = "http://json-schema.org/draft-07/schema#"
    return {"$schema": dialect, "title": "shelftune's config.yaml", **section(whole, "")}


if __name__ == "__main__":
    FILE.write_text(json.dumps(editor_schema(), indent=1, ensure_ascii=False) + "\n", "utf-8")
