"""A fit in a real container. It is skipped without Apptainer."""

import shutil
import site
import sys
import tempfile
from pathlib import Path

import pytest

from tests.clusters import attempts, with_one_fit_to_do
from tests.htcondor.pool import Pool
from tests.project import REPOSITORY

BORROWED = {
    "usr": "/usr",
    "opt/python": sys.base_prefix,
    "opt/packages": site.getsitepackages()[0],
    "opt/foldseal": REPOSITORY,
}


def image(folder):
    """A sandbox that borrows the host's files. The submit host's interpreter has no such path in it."""
    for name in (
        *BORROWED,
        "etc",
        "srv",
        "proc",
        "sys",
        "dev",
        "tmp",
        "var/tmp",
        "opt/bin",
        ".singularity.d/env",
    ):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    for name in ("passwd", "group", "hosts", "resolv.conf", "localtime"):
        (folder / "etc" / name).touch()
    (folder / ".singularity.d/test").write_text("#!/bin/sh\n")
    (folder / ".singularity.d/test").chmod(0o755)
    (folder / ".singularity.d/env/90-environment.sh").write_text("export PATH=/opt/bin:/usr/bin\n")
    (folder / "opt/bin/python3").write_text(
        '#!/bin/sh\nPYTHONPATH=/opt/foldseal/src:/opt/packages exec /opt/python/bin/python3 "$@"\n'
    )
    (folder / "opt/bin/python3").chmod(0o755)
    return folder


@pytest.mark.skipif(not shutil.which("apptainer"), reason="Apptainer is not installed")
def test_a_fit_runs_with_the_containers_interpreter(finished, tmp_path):
    project = with_one_fit_to_do(finished, tmp_path / "study")
    borrowed = " ".join(f"{source}:/{place}" for place, source in BORROWED.items())
    settings = (
        f"SINGULARITY = {shutil.which('apptainer')}\n"
        f'SINGULARITY_BIND_EXPR = "{borrowed}"\n'
        f"CONTAINER_SHARED_FS = {tmp_path}\n"
        "SINGULARITY_TARGET_DIR = /srv\n"
        "SINGULARITY_USE_PID_NAMESPACES = False"
    )
    given = [
        "--shared-fs-usage",
        "none",
        "--default-resources",
        f"container_image='{image(tmp_path / 'image')}/'",
    ]
    with tempfile.TemporaryDirectory() as folder, Pool(Path(folder), settings=settings) as pool:
        assert pool.call("condor_status", "-af", "HasSandboxImage").split() == ["true"]
        project.environment |= pool.environment
        project.foldseal("run", "study.yaml", "--profile", "htcondor", "--", *given)
    assert project.digest == finished.digest
    assert [attempt["outcome"] for attempt in attempts(project)] == ["computed"]
