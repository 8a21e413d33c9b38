"""The order of a job's attempts, on hosts whose clocks disagree."""

from datetime import datetime, timedelta

import pytest

from foldseal.execution.controller import Run
from foldseal.format.job_id import JobId
from foldseal.provenance import attempts
from foldseal.provenance.layout import Results

JOB = JobId("admit")


class Behind(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) - timedelta(seconds=60)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_failure_on_a_host_that_is_behind_is_the_runs_own(fresh, monkeypatch, is_shared):
    monkeypatch.chdir(fresh.folder)
    run = Run(fresh.study_file)
    attempts.Attempt(run.results, JOB).record("failed", error="of an earlier run", exit_status=1)
    run.begin([])
    assert not run.failures()

    monkeypatch.setattr(attempts, "datetime", Behind)
    there = run.results if is_shared else Results(fresh.folder / "parcel")
    attempts.Attempt(there, JOB).record("failed", error="the cause", exit_status=1)
    attempts.take_attempts(run.results, there, JOB.name)
    assert [failure.message for failure in run.failures()] == ["the cause"]
