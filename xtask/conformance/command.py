"""Runs the `ndcast` command, whose path is a script's first argument."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

RECIPES = Path(__file__).parents[2] / "docs/recipes.md"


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


def find(program: str) -> Path:
    """The command under test, or one of llama.cpp's programs."""
    if program == "ndcast":
        return Path(sys.argv[1]).resolve()
    return Path(os.environ["NDCAST_LLAMA_CPP"], program).resolve()


def recipe(title: str, folder: Path, inputs: dict[str, Path]) -> str:
    """Runs a recipe of the manual in `folder`, with links to its inputs, and gives its output."""
    folder.mkdir(exist_ok=True)
    for name, target in inputs.items():
        (folder / name).symlink_to(target.resolve())
    section = RECIPES.read_text().split(f"\n## {title}\n")[1]
    lines = section.split("```sh\n")[1].split("```")[0].replace("\\\n", "")
    said = ""
    for line in lines.splitlines():
        program, *words = shlex.split(line)
        command = [str(find(program)), *words]
        run = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False
        )
        assert run.returncode == 0, run.stdout + run.stderr
        said += run.stdout + run.stderr
    return said


def run_checks(
    checks: Sequence[Callable[[Path], None] | str], tiny: Callable[[str, Path], None]
) -> None:
    """Runs the checks that the script's later arguments name, or else all, in order.

    Each gets a new folder. A string is the name of a model, which `tiny` checks.
    """
    names = [it if isinstance(it, str) else it.__name__ for it in checks]
    by_name = dict(zip(names, checks, strict=True))
    for name in sys.argv[2:] or names:
        check = by_name.get(name, name)
        with tempfile.TemporaryDirectory() as work:
            if isinstance(check, str):
                tiny(check, Path(work))
            else:
                check(Path(work))
