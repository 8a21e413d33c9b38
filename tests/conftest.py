import fcntl
import os
from pathlib import Path

import hypothesis
import pytest

from tests.project import LAKES, TABLE, Project

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# `Project.quickly` forks this process, whose libraries must already have the caches that a job may write in.
CACHES = Path(os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache")), "foldseal")
os.environ |= {"NUMBA_CACHE_DIR": str(CACHES / "numba"), "MPLCONFIGDIR": str(CACHES / "matplotlib")}


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """(name, run) -> one finished run in a folder, shared by the processes of pytest-xdist."""
    base = tmp_path_factory.getbasetemp()

    def shared(name, run):
        folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
        with folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "results/tiny/bundle.sha256").exists():
                run(folder)
        return Project(folder)

    return shared


@pytest.fixture(scope="session")
def finished(once):
    """The tiny table study, run to its end, on a source of over 1 MB. Leave it as it is."""
    return once("finished-table", lambda folder: Project.create(folder, TABLE, padding=25_000).snakemake())


@pytest.fixture(scope="session")
def published(once):
    """The same, with a bundle that holds its items."""
    study = TABLE | {"publish": {"items": True}}
    return once("published-table", lambda folder: Project.create(folder, study, padding=25_000).quickly())


@pytest.fixture(scope="session")
def finished_lakes(once):
    return once("finished-lakes", lambda folder: Project.create(folder, LAKES).snakemake())


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party files."""
    if "FOLDSEAL_REFERENCE_DATA" not in os.environ:
        pytest.skip("FOLDSEAL_REFERENCE_DATA is not set")
    return Path(os.environ["FOLDSEAL_REFERENCE_DATA"])


@pytest.fixture
def project(finished, tmp_path):
    """A copy of `finished` to work on."""
    return finished.copy(tmp_path / "work")


@pytest.fixture
def fresh(tmp_path):
    """The tiny table study, not yet run."""
    return Project.create(tmp_path / "fresh")
