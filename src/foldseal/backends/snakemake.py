"""Every use of Snakemake that its documentation does not promise.

Each function here has a contract test in tests/backends/test_snakemake.py. Run those on a release of
Snakemake before pyproject.toml admits it.
"""

import argparse
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from snakemake.workflow import Workflow
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

Handler = Callable[[], None]


def force(workflow: Workflow, output: str) -> None:
    """Rerun the job that writes `output`, as `--forcerun` would, but without making it a target.

    Call it while the DAG is being built, such as from an input function.
    """
    workflow.dag.forcefiles.add(output)


def skips_handlers(workflow: Workflow) -> bool:
    """Whether jobs are about to run although no `onstart` has run or will. Ask from an input function.

    The Snakemake that a cluster job starts has `--no-hooks` too, but its parent has run the handlers.
    """
    settings = workflow.execution_settings  # None for `--dag`, `--summary` and their like
    return bool(settings and settings.no_hooks and workflow.is_main_process and not workflow.dryrun)


def join_handlers(workflow: Workflow, key: str, start: Handler, success: Handler, error: Handler) -> None:
    """In a module, whose `onstart` and its like Snakemake ignores, run these after the user's own.

    Each `use rule` reads the module again, so only the first call with one `key` counts. In the main
    Snakefile this does nothing.
    """
    joined = vars(workflow).setdefault("foldseal_joined", set())
    if workflow.modifier.is_main_snakefile() or key in joined:
        return
    joined.add(key)
    execute = workflow.execute

    def execute_with_handlers(**arguments: object) -> object:
        """Only by now has the user's Snakefile been read to its end."""
        workflow._onstart = _followed_by(workflow._onstart, start)
        workflow._onsuccess = _followed_by(workflow._onsuccess, success)
        workflow._onerror = _followed_by(workflow._onerror, error)
        return execute(**arguments)

    workflow.execute = execute_with_handlers


def _followed_by(theirs: Callable[[object], None], ours: Handler) -> Callable[[object], None]:
    def both(log: object) -> None:
        theirs(log)
        ours()

    return both


def limit_local_jobs(workflow: Workflow) -> None:
    """Run `--cores` jobs at a time on a submit host, where Snakemake would run more. Call it in `onstart`."""
    local_executor = workflow.scheduler._local_executor  # None without a cluster
    if local_executor and (cores := workflow.resource_settings.cores):
        local_executor.pool = ThreadPoolExecutor(cores)


def defer_sigterm() -> None:
    """Have a thread of its own run Snakemake's handler of SIGTERM. Call it in `onstart`.

    That handler takes the scheduler's lock. Python runs it in the main thread, which would wait for ever if
    the signal found it holding that lock.
    """
    handler = signal.getsignal(signal.SIGTERM)
    if not callable(handler):  # Snakemake sets none when it runs outside the main thread
        return
    received: SimpleQueue[int] = SimpleQueue()  # its `put` is reentrant, and so safe in a handler

    def relay() -> None:
        handler(received.get(), None)

    threading.Thread(target=relay, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda number, frame: received.put(number))


def profile_in(arguments: Sequence[str]) -> str | None:
    """The last `--profile` of Snakemake's command line. Its settings do not keep where they came from."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--profile")
    profile: str | None = parser.parse_known_args(arguments)[0].profile
    return profile


def has_executor(name: str) -> bool:
    """Whether that executor plugin is installed. If so, Snakemake has imported it already."""
    return bool(ExecutorPluginRegistry().is_installed(name))


def replace_executor(name: str, executor: type) -> None:
    """Make `--executor NAME` use that class, with the plugin's settings. Call it from the Snakefile."""
    ExecutorPluginRegistry().get_plugin(name).executor = executor
