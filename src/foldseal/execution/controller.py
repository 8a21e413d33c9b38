"""One run of a study, as its controlling process sees it."""

import atexit
import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO

from foldseal.errors import ChangedError, IntegrityError
from foldseal.execution import ownership
from foldseal.execution.scratch_runs import development_of
from foldseal.execution.workers import Workers
from foldseal.files import lock, read_json, write_json
from foldseal.format.job_id import JobId
from foldseal.format.receipts import Receipt
from foldseal.planning.catalogue import SEAL, SPLIT
from foldseal.planning.reasons import reasons
from foldseal.planning.scope import matching, with_sequel
from foldseal.planning.staleness import Standing, standings_of
from foldseal.planning.wiring import wire
from foldseal.provenance.attempts import Report, last_attempt, last_fence
from foldseal.provenance.layout import STORE
from foldseal.provenance.memo import Memo
from foldseal.provenance.store import Store
from foldseal.reserve.earlier_use import Development, record_development
from foldseal.reserve.ledger import update_ledger
from foldseal.study.file import load_study

_SEAL = JobId(SEAL.name).name


class Run:
    def __init__(
        self,
        study_file: Path,
        only: Sequence[str] = (),
        seeds: Sequence[int] = (),
        *,
        recompute: bool = False,
        replace_other: bool = False,
    ) -> None:
        self.study_file = study_file
        self.seeds = seeds
        self._replace_other = replace_other
        self.study = load_study(study_file, seeds)
        graph = wire(self.study)
        self._chosen = matching(graph, only) if only else None
        self._afresh = set(self._chosen or graph.jobs) if recompute else set()
        marked = {name: replace(graph.jobs[name], recompute=True) for name in self._afresh}
        self.graph = replace(graph, jobs={**graph.jobs, **marked})
        self.results = graph.results
        self._memo = Memo(self.results.memo)
        self._before: dict[str, Receipt] = {}
        self._earlier_attempts: set[Path] = set()
        self._locks: list[IO[str]] = []

    @cached_property
    def standings(self) -> dict[str, Standing]:
        return self._survey(self._afresh)

    @property
    def is_done(self) -> bool:
        return self.standings[_SEAL] is Standing.DONE

    @cached_property
    def targets(self) -> list[str]:
        """The last jobs that this run is to reach."""
        if self._chosen is None:
            return [_SEAL]
        reached = with_sequel(self.graph, self._chosen, self.standings)
        return sorted(reached.difference(*(self.graph.parents[name] for name in reached)))

    @cached_property
    def workers(self) -> Workers:
        workers = Workers(self.graph)
        atexit.register(workers.close)
        return workers

    def warm_up(self, elsewhere: Collection[str] = ()) -> None:
        """Start to import for the jobs that are to be done, but for the stages that run `elsewhere`."""
        wanted = self.graph.with_ancestors(self.targets)
        self.workers.warm_up(
            name
            for name, job in self.graph.jobs.items()
            if name in wanted
            and self.standings[name] is not Standing.DONE
            and job.job_id.stage not in elsewhere
        )

    def require_folder(self) -> None:
        ownership.require_writable(self.results)
        if not self._replace_other:
            ownership.require_own(self.study, self.results)

    def begin(self, via: Sequence[str]) -> None:
        """Take the folder, clear what no longer holds, and hand the jobs out."""
        self.require_folder()
        refusal = f"Another run is using {self.results.root}. Wait for it, or rename this study."
        self._locks = [
            lock(self.results.lock, refusal),
            Store(STORE).in_use(),
        ]
        ownership.take(self.study, self.results)
        self._before = self._receipts(self._afresh)
        self._earlier_attempts = {last.folder for last in self._last_attempts() if last.exit_status}
        update_ledger(self.study)  # before the receipts that show a scored reserve are withdrawn
        if (self.study.settings.split.reserve or self.study.ledger_file.exists()) and not self.is_done:
            if self.standings[JobId(SPLIT.name).name] is Standing.DONE:
                record_development(self.study, Development.of(self.study, self.results.root))
            else:
                record_development(self.study, development_of(self.study))
        self._withdraw()
        self.graph.save()
        write_json(self.results.via, list(via))

    def finish(self) -> None:
        """Look again. That remembers the digests of new files, and notices a source edited meanwhile."""
        update_ledger(self.study)
        self.standings = self._survey()
        due = [name for name, standing in self.standings.items() if standing is Standing.DUE]
        if due and self.results.pointer.exists():
            self._withdraw()
            raise ChangedError(f"What the job {due[0]} reads or wrote changed during the run. Run it again.")

    def recomputed(self) -> dict[str, bool]:
        """For each job that was computed again under one key, whether it gave the same bytes."""
        pairs = ((name, self._before[name], now) for name, now in self._receipts(self._before).items())
        return {name: before == now for name, before, now in pairs if before.key == now.key}

    def failures(self) -> list[Report]:
        """The jobs whose last attempt in this run came to no good end."""
        failed = (last for last in self._last_attempts() if last.exit_status)
        return [last for last in failed if last.folder not in self._earlier_attempts]

    def attempts(self) -> list[Report]:
        """The last attempt of each job that is due, unless it has ended well or the job has changed since."""
        return [
            report
            for report in self._last_attempts()
            if report.outcome not in ("computed", "restored")
            and self.standings[report.job] is Standing.DUE
            and report.key in (None, self.graph.jobs[report.job].receipt(self._digest_of).key)
        ]

    def fences(self) -> list[str]:
        """What held each job when it was last computed here."""
        return [fence for name in self.graph.jobs if (fence := last_fence(self.results, name))]

    def via(self) -> list[str]:
        return list(read_json(self.results.via)) if self.results.via.exists() else []

    def reasons(self) -> dict[str, list[str]]:
        return reasons(self.graph, self.standings, self._digest_of)

    def _last_attempts(self) -> list[Report]:
        undone = [name for name, standing in self.standings.items() if standing is not Standing.DONE]
        return [report for name in undone if (report := last_attempt(self.results, name))]

    def _receipts(self, names: Iterable[str]) -> dict[str, Receipt]:
        found = {}
        for name in names:
            with suppress(IntegrityError):
                found[name] = Receipt.read(self.graph.path(self.graph.jobs[name].job_id.receipt))
        return found

    def _digest_of(self, name: str) -> str:
        return self.graph.digest(name, self._memo)

    def _survey(self, due: Collection[str] = ()) -> dict[str, Standing]:
        self._memo = Memo(self.results.memo)
        standings = standings_of(self.graph, self._memo, due)
        with suppress(OSError):  # someone else's folder, or a full disk, can still be looked at
            self._memo.save()
        return standings

    def _withdraw(self) -> None:
        """Remove what would pass for a result of this study and is not. The store and the bundles keep it.

        That is the files of jobs that have left the plan, and conclusions that are out of date.
        """
        stale = [
            self.results.root / product
            for name, job in self.graph.jobs.items()
            if not job.job_id.folder and self.standings[name] is not Standing.DONE
            for product in job.products
        ]
        planned = {name for job in self.graph.jobs.values() for name in job.products}
        done = {
            job.job_id.receipt
            for name, job in self.graph.jobs.items()
            if self.standings[name] is Standing.DONE
        }
        for name in self.results.receipts():
            if name not in done:
                with suppress(IntegrityError):
                    receipt = Receipt.read(self.results.root / name)
                    if receipt.job_id.receipt == name:  # or else it is a copy that the user made
                        own = [receipt.job_id.file(Path(output.name).name) for output in receipt.outputs]
                        stale += [self.results.root / file for file in (name, *own) if file not in planned]
        for path in stale:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs(path.parent)  # as far up as they are empty
