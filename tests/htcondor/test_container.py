"""A fit in a real container. It is skipped without Apptainer."""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.clusters import attempts, with_one_fit_to_do
from tests.htcondor.pool import Pool
from tests.project import REPOSITORY


def image(folder):
    """A sandbox that borrows the host's /usr and the packages. Only its own python3 is on its PATH."""
    for name in ("usr", "etc", "proc", "sys", "dev", "tmp", "var/tmp", "opt/bin", ".singularity.d/env"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    (folder / ".singularity.d/env/90-environment.sh").write_text("export PATH=/opt/bin:/usr/bin\n")
    (folder / "opt/bin/python3").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    (folder / "opt/bin/python3").chmod(0o755)
    return folder


@pytest.mark.skipif(not shutil.which("apptainer"), reason="Apptainer is not installed")
def test_a_fit_runs_with_the_containers_interpreter(local, control, tmp_path):
    project = with_one_fit_to_do(local, tmp_path / "study")
    borrowed = " ".join(map(str, {"/usr", REPOSITORY, sys.base_prefix}))
    settings = (
        f"SINGULARITY = {shutil.which('apptainer')}\n"
        f'SINGULARITY_BIND_EXPR = "{borrowed}"\n'
        f"CONTAINER_SHARED_FS = {tmp_path}\n"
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
    assert project.digest == local.digest
    assert [attempt["outcome"] for attempt in attempts(project)] == ["computed"]
