"""Times a whole process, as its user waits for it."""

import os
import subprocess
import sys
import time
from pathlib import Path

from orchestrator.tracking.target import PRIVATE


def seconds_of(*arguments: object, folder: Path, **settings: str) -> float:
    """Of Python with these arguments, in `folder`, with `settings` in its environment."""
    env = os.environ | PRIVATE | {"PYTHONPATH": str(Path(__file__).parents[1])} | settings
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=env, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - began
