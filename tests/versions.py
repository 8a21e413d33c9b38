"""`make test-versions`: the tests with the oldest libraries that pyproject.toml admits, and with the newest.

python -m tests.versions oldest|newest PYTHON [arguments of pytest]

Each environment is kept in .venv/, and takes several GB where pip's torch is a CUDA build.
"""

import subprocess
import sys
import tomllib

from packaging.requirements import Requirement

from tests.project import REPOSITORY


def lower_bounds():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = (line for lines in project["optional-dependencies"].values() for line in lines)
    for requirement in map(Requirement, (*project["dependencies"], *extras)):
        yield from (
            f"{requirement.name}=={own.version}" for own in requirement.specifier if own.operator == ">="
        )


def main(which, python, *arguments):
    environment = REPOSITORY / ".venv" / which
    pins = {"oldest": list(lower_bounds()), "newest": []}[which]
    subprocess.run([python, "-m", "venv", environment], check=True)
    install = [environment / "bin/pip", "install", "--quiet", "--upgrade", "--editable", ".[dev]", *pins]
    subprocess.run(install, cwd=REPOSITORY, check=True)
    test = [environment / "bin/pytest", "-n", "2", "--dist", "worksteal", *arguments]
    return subprocess.run(test, cwd=REPOSITORY, check=False).returncode


sys.exit(main(*sys.argv[1:]))
