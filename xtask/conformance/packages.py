"""Packages that cannot share the environment, each in a folder of its own."""

import os
import subprocess
import sys
from pathlib import Path

DOWNLOADS = Path(__file__).parents[2] / "target/conformance"


def pip(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *words], check=True)


def beside(name: str, alone: str, with_dependencies: str = "") -> dict[str, str]:
    """The variables under which Python finds these packages before the environment's own."""
    folder = DOWNLOADS / name
    if not (folder / "installed").is_file():
        install: list[str | Path] = [
            "install",
            "--no-warn-conflicts",
            "--target",
            folder,
        ]
        for flags, packages in ((["--no-deps"], alone), ([], with_dependencies)):
            if packages:
                pip(*install, *flags, *packages.split())
        (folder / "installed").touch()
    return {**os.environ, "PYTHONPATH": str(folder)}
