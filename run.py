"""Try, test or document mlogit_stats with only Python and pip. What is needed goes into .venv.

python run.py example        fit, summarize and interpret a model on real data
python run.py test [ARGS]    run the tests, passing ARGS on to pytest
python run.py docs           build the manual as site/index.html
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# For each command, what pip installs and what Python then runs.
COMMANDS = {
    "example": (".", ["vignettes/quickstart.py"]),
    "test": (".[test]", ["-m", "pytest", "--numprocesses=auto"]),
    "docs": (".[docs]", ["-m", "mkdocs", "build"]),
}


def python(*arguments: str) -> None:
    status = subprocess.call([PYTHON, *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def install(command: str, requirement: str) -> None:
    """Install once for each version of pyproject.toml, so that later runs start at once."""
    project = (ROOT / "pyproject.toml").read_bytes()
    record = ENVIRONMENT / f"installed-for-{command}.toml"
    if record.exists() and record.read_bytes() == project:
        return
    print(f"Installing {requirement} into {ENVIRONMENT}", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "--editable", requirement)
    record.write_bytes(project)


def main(command: str = "", *further: str) -> None:
    if command not in COMMANDS:
        sys.exit(__doc__)
    requirement, arguments = COMMANDS[command]
    install(command, requirement)
    python(*arguments, *further)


if __name__ == "__main__":
    main(*sys.argv[1:])
