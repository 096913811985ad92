import json
import subprocess
import sys

SCRIPT = """
import sys, typer
from workloads.commands.models import models
import workloads.commands.predict
try:
    typer.run(models)
finally:
    assert not {"torch", "numpy", "PIL"} & set(sys.modules)
"""


def listing(*options):
    return subprocess.check_output([sys.executable, "-c", SCRIPT, *options], text=True)


def test_json_lists_all_twenty_without_loading_torch():
    models = {(row["workload"], row["name"]): row for row in json.loads(listing("--json"))["models"]}
    assert len(models) == 20
    assert (models["gan", "unet"]["parameters"], models["ugi", "unet"]["parameters"]) == (
        41_834_499,
        31_038_153,
    )
    assert models["ugi", "segformer"]["family"] == "transformer"
    assert "non-commercial" in models["ugi", "segformer"]["pretrained"][0]["licence"]


def test_the_table_has_a_line_per_model():
    rows = [line.split() for line in listing().splitlines() if line.startswith(("gan ", "ugi "))]
    assert len(rows) == 20 and ["ugi", "resnet-unet", "cnn", "32.52", "8.23", "resnet50.a1_in1k"] in rows
