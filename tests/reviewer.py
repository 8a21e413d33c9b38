"""`make test-reviewer`: the documented install, in a clean environment, checks a packed bundle."""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import foldseal
from tests.bundle.test_released import DIGESTS, unpacked
from tests.project import REPOSITORY, Project

MOST_BYTES = 300_000_000


def main(folder):
    project = Project.create(folder / "authors")
    project.foldseal("run", "study.yaml")
    packed = foldseal.open(project.results).pack(folder)
    (install,) = re.findall(r"pip install .*", (project.bundle / "README.txt").read_text())
    assert install in (REPOSITORY / "docs/how-to/review.md").read_text()

    environment = folder / "environment"
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)

    def call(program, *arguments, cwd=folder, expect=0):
        command = [environment / "bin" / program, *arguments]
        ran = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
        assert ran.returncode == expect, ran.stdout + ran.stderr
        return ran.stdout + ran.stderr

    call(*install.split(), cwd=REPOSITORY)
    installed = call("pip", "freeze").splitlines()
    assert not [line for line in installed if line.startswith(("torch", "snakemake"))]

    assert "Verified" in call("foldseal", "verify", packed, "--sha256", project.digest)
    assert "Verified" in call(
        "foldseal", "verify", packed, "--sha256", project.digest, "--items", project.items
    )
    assert "Estimates: the same" in call("foldseal", "diff", packed, project.bundle)
    call("foldseal", "pack", project.bundle)
    assert "Run: pip install ." in call("foldseal", "export", packed, "paper", expect=2)
    for name, digest in DIGESTS.items():
        call("foldseal", "verify", unpacked(name, folder / name), "--sha256", digest)
    size = sum(path.lstat().st_size for path in environment.rglob("*"))
    assert size < MOST_BYTES, size
    print(f"{len(installed)} packages in {size / 1e6:.0f} MB verify a new bundle and each released one.")


with TemporaryDirectory() as temporary:
    main(Path(temporary))
