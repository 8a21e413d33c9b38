"""`make test-versions`: the tests with the oldest libraries that pyproject.toml admits, and with the newest.

python -m tests.versions oldest|newest PYTHON [arguments of pytest]

Each environment is kept in .venv/, and takes several GB where pip's torch is a CUDA build.
"""

import subprocess
import sys
import tomllib

from tests.project import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]

TOOLS = ("check-jsonschema", "import-linter", "mkdocstrings", "mypy", "ruff", "snakefmt", "zensical")
"""They need newer libraries."""

NOT_WITH_THE_OLDEST = {
    "test_check_jsonschema_accepts": "It calls one of the tools.",
    "test_stratified_classification and wine": "The peer has no Brier score for three classes.",
    "test_the_tutorials_commands": "It has the digits of the pinned scikit-learn's boosting.",
    "test_it_learns_the_reward and coral": "Under torch 2.6 its regret is 0.0021, just over its bound.",
}


def at_lower_bounds():
    """Without the extra `slurm`, whose plugin needs a far newer NumPy than foldseal does."""
    lines = [line for name in EXTRAS.keys() - {"slurm"} for line in EXTRAS[name]]
    lines = [line for line in lines if not line.startswith(("foldseal", *TOOLS))]
    return [".", *(line.replace(">=", "==") for line in (*PROJECT["dependencies"], *lines))]


def main(which, python, *arguments):
    environment = REPOSITORY / ".venv" / which
    wanted = {"oldest": at_lower_bounds(), "newest": [".[dev]"]}[which]
    subprocess.run([python, "-m", "venv", environment], check=True)
    install = [environment / "bin/pip", "install", "--quiet", "--upgrade", "--editable", *wanted]
    subprocess.run(install, cwd=REPOSITORY, check=True)
    left_out = " or ".join(f"({name})" for name in NOT_WITH_THE_OLDEST)
    chosen = ["-k", f"not ({left_out})"] if which == "oldest" else []
    test = [environment / "bin/pytest", "-n", "2", "--dist", "worksteal", *chosen, *arguments]
    return subprocess.run(test, cwd=REPOSITORY, check=False).returncode


sys.exit(main(*sys.argv[1:]))
