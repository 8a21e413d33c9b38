"""What a run under Snakemake does and prints at its start and at its end."""

import shutil
import sys
from contextlib import suppress

from foldseal.backends import snakemake
from foldseal.backends.rules import Rules
from foldseal.cli.printing import print_conclusion
from foldseal.cli.status import print_failures
from foldseal.cli.ticker import start_ticker
from foldseal.errors import QueueError, listing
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
        snakemake.join_handlers(rules.workflow, rules.results, self.begin, self.succeed, self.fail)

    def begin(self) -> None:
        """Take the results folder and hand the jobs out, or exit with the reason why not."""
        snakemake.defer_sigterm()
        snakemake.limit_local_jobs(self._rules.workflow)
        with plain_errors():
            self._run.begin(self._via())
        start_ticker(self._run)

    def succeed(self) -> None:
        """Print the results or what is left to do. Exit with 1 if an input changed during the run."""
        with plain_errors():
            self._run.finish()
        if recomputed := self._run.recomputed():
            differing = [name for name, same in sorted(recomputed.items()) if not same]
            verdict = f"{listing(differing)} gave other bytes" if differing else "all gave the same bytes"
            print(f"\nComputed {len(recomputed)} jobs again: {verdict}.")
        if self._run.is_done:
            self._clear_pool()
            print_conclusion(self._run.results)
        else:
            left = sum(standing is not Standing.DONE for standing in self._run.standings.values())
            print(f"\nNothing is sealed yet: {left} jobs are still to do.", flush=True)

    def fail(self) -> None:
        """Print each failure's cause, and exit with the highest of their statuses."""
        with suppress(OSError):
            update_ledger(self._run.study)
        failures = self._run.failures()
        print_failures(self._run, failures)
        root = self._run.results.root
        if shutil.disk_usage(root).free < _NEARLY_FULL:
            print(f"\nfoldseal: No space left on the disk of {root}.", file=sys.stderr)
        sys.exit(max((failure.exit_status for failure in failures), default=1))

    def _via(self) -> list[str]:
        """The arguments of `foldseal run` that send jobs where this run sends them."""
        arguments = []
        if profile := snakemake.profile_in(sys.argv[1:]):
            arguments += [
                "--profile",
                "htcondor" if profile == str(shipped("profiles/htcondor")) else profile,
            ]
        if usage := self._rules.shared_fs_usage():
            arguments += ["--", "--shared-fs-usage", *usage]
        return arguments

    def _clear_pool(self) -> None:
        """A run that died may have left jobs there, whose work is now done."""
        if self._run.results.pool.exists():
            try:
                from foldseal.backends.htcondor.dispatch import Dispatch

                Dispatch(self._run.graph, shared=True).close()
            except (ImportError, QueueError) as error:
                print(f"foldseal: An earlier run may have left jobs on the pool. {error}", file=sys.stderr)
