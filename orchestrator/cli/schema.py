import json


def schema_text() -> str:
    from orchestrator.planning.sweep import Sweep

    return json.dumps(Sweep.model_json_schema(), indent=2) + "\n"


def schema() -> None:
    """Print the JSON Schema of the sweep file, for editors."""
    print(schema_text(), end="")
