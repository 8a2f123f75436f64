import json
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from jsonschema import Draft7Validator

from editor_schema import FILE, editor_schema
from shelftune.cli.entry import main
from shelftune.folders import BUNDLE

SCHEMA = json.loads(FILE.read_text("utf-8"))


def test_the_file_is_current():
    assert editor_schema() == SCHEMA, "Run: make schema"
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize(
    "text",
    [
        *(path.read_text() for path in [BUNDLE / "config.yaml", *BUNDLE.glob("presets/*.yaml")]),
        "train:\nstudy: {budget: 24 h}\ntrain.rank: 8\ntopic: Medieval bread",
    ],
    ids=lambda text: text[:20],
)
def test_a_good_config_passes(text):
    Draft7Validator(SCHEMA).validate(yaml.safe_load(text))


@pytest.mark.parametrize("text", ["train: {rnak: 8}", "train: {rank: 0}", "train: {device: tpu}"])
def test_a_bad_config_is_marked(text):
    assert not Draft7Validator(SCHEMA).is_valid(yaml.safe_load(text))


def test_a_new_folders_config_names_the_schema(tmp_path):
    assert main(["init", str(tmp_path), "--preset", "small"]) == 0
    first = (tmp_path / "config.yaml").read_text().splitlines()[0]
    assert Path(unquote(urlsplit(first.partition("$schema=")[2]).path)) == FILE
