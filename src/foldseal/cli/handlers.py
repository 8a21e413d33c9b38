"""What a run under Snakemake does and prints at its start and at its end."""

import atexit
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from foldseal.backends import snakemake
from foldseal.backends.cluster.dispatch import clear
from foldseal.backends.cluster.queue import SCHEDULERS
from foldseal.backends.launch import current_launch
from foldseal.backends.rules import Rules
from foldseal.cli.board import Board, Display
from foldseal.cli.feed import Feed
from foldseal.cli.printing import print_conclusion
from foldseal.cli.status import print_failures
from foldseal.cli.ticker import Ticker
from foldseal.errors import FoldsealError, InputError, QueueError, listing
from foldseal.exits import plain_errors
from foldseal.files import shipped
from foldseal.planning.staleness import Standing
from foldseal.reserve.ledger import update_ledger

_NEARLY_FULL = 1 << 20
"""Bytes. With fewer free, a job may have had no room to record its own failure."""


class Handlers:
    """The workflow's `onstart`, `onsuccess` and `onerror`. In a module, they join the user's own."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._run = rules.run
        self._display: Display | None = None
        self._stop_logging: Callable[[], None] = lambda: None
        snakemake.join_handlers(rules.workflow, rules.results, self.begin, self.succeed, self.fail)

    def begin(self) -> None:
        """Take the results folder and hand the jobs out, or exit with the reason why not."""
        workflow, run = self._rules.workflow, self._run
        snakemake.defer_sigterm()
        snakemake.limit_local_jobs(workflow)
        snakemake.lift_rate_limit(workflow)
        with plain_errors():
            run.begin(self._via())
            run.warm_up(() if snakemake.runs_locally(workflow) else self._rules.on_pool)
            if snakemake.runs_locally(workflow):
                self._share_out_gpus()
        snakemake.run_in_place_of_shell(workflow, self._rules.names, self._fork)
        self._show_progress()
        if run.study.resources.wandb:
            self._log_to_wandb()

    def succeed(self) -> None:
        """Print the results or what is left to do. Exit with 1 if an input changed during the run."""
        self._stop_progress()
        with plain_errors():
            self._run.finish()
        if recomputed := self._run.recomputed():
            differing = [name for name, same in sorted(recomputed.items()) if not same]
            verdict = f"{listing(differing)} gave other bytes" if differing else "all gave the same bytes"
            print(f"\nComputed {len(recomputed)} jobs again: {verdict}.")
        if self._run.is_done:
            self._clear_pool()
            print(file=sys.stderr, flush=True)
            print_conclusion(self._run.results)
        else:
            left = sum(standing is not Standing.DONE for standing in self._run.standings.values())
            print(f"\nNothing is sealed yet: {left} jobs are still to do.", flush=True)

    def fail(self) -> None:
        """Print each failure's cause, and exit with the highest of their statuses."""
        self._stop_progress()
        with suppress(OSError):
            update_ledger(self._run.study)
        failures = self._run.failures()
        print_failures(self._run, failures)
        root = self._run.results.root
        if shutil.disk_usage(root).free < _NEARLY_FULL:
            print(f"\nfoldseal: No space left on the disk of {root}.", file=sys.stderr)
        sys.exit(max((failure.exit_status for failure in failures), default=1))

    def _share_out_gpus(self) -> None:
        """Without any, a fit that needs one says so itself, and one that the store has is restored."""
        run = self._run
        undone = (job for name, job in run.graph.jobs.items() if run.standings[name] is not Standing.DONE)
        needed = max((job.resources.gpus or 0 for job in undone), default=0)
        if needed and (count := len(run.workers.gpus.visible)):
            if needed > count:
                raise InputError(f"resources.gpus is {needed}, but this machine shows only {count}.")
            snakemake.limit_resource(self._rules.workflow, "gpu", count)

    def _fork(self, receipt: str, log: str, tmpdir: str | None) -> bool:
        try:
            return self._run.workers.run(self._rules.names[receipt], Path(log), tmpdir) == 0
        except FoldsealError as error:
            print(f"foldseal: {error}", file=sys.stderr)
            return False

    def _show_progress(self) -> None:
        """The live view needs the terminal to itself, which it has only under `foldseal run`."""
        launch = current_launch()
        board = Board(self._run)
        is_hushed = launch is not None and not launch.verbose
        if is_hushed:
            snakemake.hush()
        display: Display
        if launch and launch.feed is not None:
            display = self._display = Feed(board, launch.feed)
        elif is_hushed and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from foldseal.cli.live import LiveView

            display = self._display = LiveView(board)
        else:
            display = self._display = Ticker(board, self._run.results)
        atexit.register(display.stop)

        def tell(receipt: str, succeeded: bool | None) -> None:
            if (name := self._rules.names[receipt]) not in board.jobs:
                return
            if succeeded is None:
                board.start(name)
            else:
                board.end(name, succeeded=succeeded)
                display.ended(name)

        snakemake.watch_jobs(self._rules.workflow, self._rules.names, tell)

    def _log_to_wandb(self) -> None:
        from foldseal.cli.wandb_runs import WandbRuns

        runs, names = WandbRuns(self._run.graph), self._rules.names
        self._stop_logging = runs.stop
        snakemake.watch_jobs(
            self._rules.workflow, names, lambda receipt, news: runs.tell(names[receipt], news)
        )

    def _stop_progress(self) -> None:
        if self._display:
            self._display.stop()
        self._stop_logging()

    def _via(self) -> list[str]:
        """The arguments of `foldseal run` that send jobs where this run sends them."""
        arguments = []
        if profile := snakemake.profile_in(sys.argv[1:]):
            shipped_ones = {str(shipped(f"profiles/{name}")): name for name in SCHEDULERS}
            arguments += ["--profile", shipped_ones.get(profile, profile)]
        if usage := self._rules.shared_fs_usage():
            arguments += ["--", "--shared-fs-usage", *usage]
        return arguments

    def _clear_pool(self) -> None:
        """A run that died may have left jobs there, whose work is now done."""
        if self._run.results.pool.exists():
            try:
                clear(self._run.graph)
            except (ImportError, QueueError) as error:
                print(f"foldseal: An earlier run may have left jobs in the queue. {error}", file=sys.stderr)
