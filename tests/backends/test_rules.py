"""The study's workflow under the options and signals with which Snakemake alone would go wrong."""

import pytest

from foldseal.files import is_locked
from tests.backends.test_snakemake import SIGTERM_UNDER_THE_LOCK
from tests.project import BIN

AS_A_MODULE = """
import foldseal

module study:
    snakefile: foldseal.snakefile()
    config: {"study": "study.yaml"}

use rule * from study
"""


@pytest.mark.parametrize("as_a_module", [False, True], ids=["alone", "module"])
def test_no_hooks_is_refused_and_the_earlier_plan_does_not_run(project, finished, as_a_module):
    project.change(compare={"level": 0.9})
    if as_a_module:
        (project.folder / "Snakefile").write_text(AS_A_MODULE)
        run = project._call([BIN / "snakemake", "all", "--no-hooks", "--cores", "1"], 2)
    else:
        run = project.foldseal("run", "study.yaml", "--", "--no-hooks", expect=2)
    assert "cannot run under --no-hooks" in run.output
    assert "Traceback" not in run.output
    assert not run.computed | run.restored
    assert project.digest == finished.digest


def test_sigterm_while_the_scheduler_holds_its_lock_ends_the_run(fresh):
    onstart = "\nonstart:\n    signal_under_the_lock(120)\n"
    (fresh.folder / "Snakefile").write_text(SIGTERM_UNDER_THE_LOCK + AS_A_MODULE + onstart)
    run = fresh._call([BIN / "snakemake", "all", "--cores", "1"], 1)
    assert "Will exit after finishing currently running jobs" in run.output
    assert "Timeout" not in run.output
    assert run.computed <= {"dataset/admit", "dataset/split"}
    assert not is_locked(fresh.results / ".lock")
