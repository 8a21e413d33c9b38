"""The contracts with Snakemake: each function of backends/snakemake.py, in a small workflow of its own.

Where a function makes up for something in Snakemake, a test also shows that it is still needed.
"""

import os
import subprocess

import pytest
from snakemake.cli import get_argument_parser

from foldseal.backends.snakemake import profile_in
from tests.project import BIN


@pytest.fixture
def snakemake(tmp_path):
    """(Snakefile, arguments) -> the output of a run in `tmp_path`, from which it can import a plugin."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])}

    def run(snakefile, *arguments, expect=0):
        (tmp_path / "Snakefile").write_text(f"from foldseal.backends import snakemake as inner\n{snakefile}")
        ran = subprocess.run(
            [BIN / "snakemake", *arguments, "--cores", "1", "--scheduler", "greedy"],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert ran.returncode == expect, ran.stdout
        return ran.stdout

    return run


FORCING = """
def force_two(wildcards):
    for output in ("stale", "unwanted"):
        inner.force(workflow, output)
    return []

rule all:
    input: "stale", "current"

rule write:
    input: force_two
    output: "{name}"
    shell: "echo new > {output}"
"""


def test_a_forced_job_runs_again_but_is_no_target(snakemake, tmp_path):
    for name in ("stale", "current"):
        (tmp_path / name).write_text("old\n")
    snakemake(FORCING)
    assert (tmp_path / "stale").read_text() == "new\n"
    assert (tmp_path / "current").read_text() == "old\n"
    assert not (tmp_path / "unwanted").exists()


ASKING = """
def ask(wildcards):
    print(f"skips={inner.skips_handlers(workflow)}", flush=True)
    return []

onstart:
    print("onstart ran", flush=True)

rule spawned:
    input: ask
    output: touch("done")
    run:
        print(f"job has no_hooks={workflow.execution_settings.no_hooks}", flush=True)
"""


def test_no_hooks_is_seen_before_any_job_runs(snakemake):
    output = snakemake(ASKING, "--no-hooks")
    assert output.index("skips=True") < output.index("job has")
    assert "onstart ran" not in output


def test_the_snakemake_of_a_job_has_no_hooks_but_skips_nothing(snakemake):
    output = snakemake(ASKING)
    assert "onstart ran" in output
    assert "job has no_hooks=True" in output
    assert output.count("skips=False") >= 2
    assert "skips=True" not in output


@pytest.mark.parametrize("option", ["--dry-run", "--summary"])
def test_what_runs_no_job_skips_nothing(snakemake, option):
    assert "skips=False" in snakemake(ASKING, option, "--no-hooks")


MODULE = """
from foldseal.backends.snakemake import join_handlers

def say(word):
    return lambda: print(f"handler: {word}", flush=True)

join_handlers(workflow, "key", say("our start"), say("our success"), say("our error"))

onstart:
    say("the module's start")()

rule good:
    shell: "true"

rule bad:
    shell: "false"
"""

USING = """
module study:
    snakefile: "module.smk"

use rule good from study
use rule bad from study

onstart:
    print("handler: their start", flush=True)
onsuccess:
    print("handler: their success", flush=True)
onerror:
    print("handler: their error", flush=True)
"""


def handlers_in(output):
    return [line.removeprefix("handler: ") for line in output.splitlines() if line.startswith("handler: ")]


@pytest.mark.parametrize(("target", "ending", "status"), [("good", "success", 0), ("bad", "error", 1)])
def test_a_modules_handlers_run_once_after_the_users(snakemake, tmp_path, target, ending, status):
    (tmp_path / "module.smk").write_text(MODULE)
    output = snakemake(USING, target, expect=status)
    assert handlers_in(output) == ["their start", "our start", f"their {ending}", f"our {ending}"]


def test_the_main_snakefile_joins_no_handlers(snakemake):
    assert handlers_in(snakemake(MODULE, "good")) == ["the module's start"]


PLUGIN = """
from snakemake_interface_executor_plugins.executors.base import AbstractExecutor, SubmittedJobInfo
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(non_local_exec=True, implies_no_shared_fs=False, job_deploy_sources=False)


class Executor(AbstractExecutor):
    def run_job(self, job):
        print(f"run by {type(self).__name__}", flush=True)
        self.report_job_success(SubmittedJobInfo(job))

    shutdown = cancel = handle_job_success = handle_job_error = lambda self, *arguments: None
"""


@pytest.fixture
def on_a_cluster(tmp_path):
    """The arguments for an executor plugin that runs nothing."""
    (tmp_path / "snakemake_executor_plugin_idle").mkdir()
    (tmp_path / "snakemake_executor_plugin_idle/__init__.py").write_text(PLUGIN)
    return "--executor", "idle", "--jobs", "10"


REPLACING = """
import sys

assert inner.has_executor("idle") and not inner.has_executor("absent")

class Replacement(sys.modules["snakemake_executor_plugin_idle"].Executor):
    pass

inner.replace_executor("idle", Replacement)

rule remote:
    shell: "false"
"""


def test_a_plugins_executor_can_be_replaced(snakemake, on_a_cluster):
    assert "run by Replacement" in snakemake(REPLACING, *on_a_cluster)


TWO_LOCAL_JOBS = """
rule all:
    input: "a.done", "b.done"

rule local:
    output: touch("{name}.done")
    localrule: True
    shell: COMMAND
"""


def test_snakemake_runs_more_local_jobs_than_cores(snakemake, on_a_cluster):
    meeting = "touch {wildcards.name}; timeout 60 sh -c 'until [ -e a -a -e b ]; do sleep 0.05; done'"
    snakemake(f"COMMAND = {meeting!r}{TWO_LOCAL_JOBS}", *on_a_cluster)


def test_local_jobs_are_limited_to_the_cores(snakemake, on_a_cluster):
    alone = "mkdir busy; sleep 1; rmdir busy"
    limit = "onstart:\n    inner.limit_local_jobs(workflow)\n"
    snakemake(f"COMMAND = {alone!r}{TWO_LOCAL_JOBS}{limit}", *on_a_cluster)


IN_PLACE = """
import pathlib

def run(output, log, tmpdir):
    print(f"forked {output} {log} {tmpdir}", flush=True)
    pathlib.Path(output).touch()
    return output != "bad"

def tell(output, news):
    print(f"told {output} {news}", flush=True)

rule plain:
    output: "{name,good|bad|theirs}"
    log: "{name}.log"
    resources: tmpdir="here"
    shell: "echo shell for {output}; touch {output}"

rule timed:
    output: "timed"
    benchmark: "timed.tsv"
    shell: "echo shell for {output}; touch {output}"

onstart:
    inner.run_in_place_of_shell(workflow, {"good", "bad", "timed"}, run)
    inner.watch_jobs(workflow, {"good", "bad"}, tell)
    inner.lift_rate_limit(workflow)
    print(f"local={inner.runs_locally(workflow)} limited={bool(workflow.scheduler.job_rate_limiter)}")
    inner.hush()
    logger.warning("a warning")
"""


def test_a_function_runs_in_place_of_the_shell_and_is_watched(snakemake, tmp_path):
    lines = snakemake(IN_PLACE, "good", "bad", "theirs", "timed", "--keep-going", expect=1).splitlines()
    assert {line for line in lines if line.startswith(("forked", "shell"))} == {
        *("forked good good.log here", "forked bad bad.log here", "shell for theirs", "shell for timed")
    }
    assert [line for line in lines if line.startswith("told good")] == ["told good None", "told good True"]
    assert [line for line in lines if line.startswith("told bad")] == ["told bad None", "told bad False"]
    assert (tmp_path / "good").exists()
    assert not (tmp_path / "bad").exists()
    assert "local=True limited=False" in lines
    assert "a warning" in lines
    assert not [line for line in lines if "Finished jobid" in line or "Error in rule" in line]
    assert "Finished jobid" in next(tmp_path.glob(".snakemake/log/*")).read_text()


def test_a_clusters_jobs_and_its_rate_limit_stay(snakemake, on_a_cluster, tmp_path):
    output = snakemake(IN_PLACE, "good", "--latency-wait", "0", *on_a_cluster, expect=1)
    assert "local=False limited=True" in output
    assert "run by Executor" in output
    assert "told good None" in output
    assert "forked" not in output


SIGTERM_UNDER_THE_LOCK = """
import faulthandler, signal

def signal_under_the_lock(seconds):
    '''When the first job has ended. If the process lasts so many `seconds` more, print its stack and exit.'''
    scheduler = workflow.scheduler
    finish_jobs = scheduler._finish_jobs

    def finish_jobs_and_signal():
        if scheduler._tofinish and not scheduler.finished_jobs:
            assert scheduler._lock.locked()
            faulthandler.dump_traceback_later(seconds, exit=True)
            signal.raise_signal(signal.SIGTERM)
        finish_jobs()

    scheduler._finish_jobs = finish_jobs_and_signal
"""

THREE_IN_A_ROW = """
rule third:
    input: "second"
    output: touch("third")

rule second:
    input: "first"
    output: "second"
    shell: "sleep 1; touch second"

rule first:
    output: "first"
    shell: "touch first"

onstart:
"""


def test_snakemakes_own_handler_of_sigterm_waits_for_itself(snakemake):
    output = snakemake(f"{SIGTERM_UNDER_THE_LOCK}{THREE_IN_A_ROW}    signal_under_the_lock(2)\n", expect=1)
    assert "in exit_gracefully" in output


def test_a_deferred_sigterm_ends_the_run(snakemake, tmp_path):
    onstart = "    signal_under_the_lock(60)\n    inner.defer_sigterm()\n"
    output = snakemake(SIGTERM_UNDER_THE_LOCK + THREE_IN_A_ROW + onstart, expect=1)
    assert "Will exit after finishing currently running jobs" in output
    assert "Timeout" not in output
    assert not (tmp_path / "third").exists()


@pytest.mark.parametrize(
    "line",
    [
        "--cores 2",
        "all --profile site --cores 2 --config study=a.yaml",
        "--profile=site --workflow-profile default --runtime-profile times.txt",
        "--profile first --shared-fs-usage none --profile second",
    ],
)
def test_the_profile_is_the_one_that_snakemake_reads(line, monkeypatch):
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)
    profiles = get_argument_parser().parse_args(line.split()).profile
    assert profile_in(line.split()) == (profiles[-1] if profiles else None)
