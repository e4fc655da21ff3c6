"""The schema as JSON Schema, which gives an editor completion and help."""

import json

from workbench.config.schema import Config

SCHEMA_FILE = "workbench.schema.json"
MODELINE = f"# yaml-language-server: $schema={SCHEMA_FILE}"
"""A config's first line. The schema lies beside it, so it works offline and on every machine with the project."""


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    return json.dumps(schema | {"title": "workbench.yaml"}, indent=1, ensure_ascii=False) + "\n"
