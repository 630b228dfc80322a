"""Runs the `ndcast` command, whose path is a script's first argument."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any


def ndcast(*words: str | Path) -> Any:
    """The command's JSON. It must succeed."""
    command = [sys.argv[1], *map(str, words), "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def refusal(*words: str | Path) -> str:
    """What the command says on standard error. It must fail."""
    command = [sys.argv[1], *map(str, words)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 1, run.stdout
    return run.stderr
