"""The subcommands. Each returns its exit status, and imports what it needs so that the others start fast."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def check(study_file: Path, seeds: Sequence[int]) -> int:
    """Print the study with every default filled in, and the jobs that a run would have to do."""
    import msgspec
    from ruamel.yaml import YAML

    from foldseal.cli.typesetting import print_table
    from foldseal.execution.controller import Run
    from foldseal.planning.staleness import Standing

    planned = Run(study_file, seeds=seeds)
    study, jobs = planned.study, planned.graph.jobs
    yaml = YAML()
    yaml.default_flow_style = None
    yaml.representer.ignore_aliases = lambda _: True
    requests = [msgspec.structs.replace(request, options={}) for request in study.requests]
    unkeyed = {"overrides": [*study.settings.overrides, *requests], "resources": study.resources}
    yaml.dump(study.settings.document | msgspec.to_builtins(unkeyed), sys.stdout)
    print()
    every = Counter(job.job_id.stage for job in jobs.values())
    due = Counter(
        job.job_id.stage for name, job in jobs.items() if planned.standings[name] is not Standing.DONE
    )
    rows = [(stage, count, due[stage]) for stage, count in every.items()]
    print_table([("stage", "jobs", "to run"), *rows, ("total", every.total(), due.total())])
    return 0


def status(study_file: Path, seeds: Sequence[int], why: bool) -> int:
    """Show each arm and fold, the fits under way, and each failure with the command that reruns it."""
    from foldseal.cli.status import print_status
    from foldseal.execution.controller import Run

    return print_status(Run(study_file, seeds=seeds), why=why)


def lock(study_file: Path, seeds: Sequence[int]) -> int:
    """Freeze the plan, so that the next run scores the reserve."""
    from foldseal.errors import InputError
    from foldseal.execution.scratch_runs import development_of
    from foldseal.planning.wiring import plan_of
    from foldseal.reserve.lock import write_lock
    from foldseal.study.file import load_study

    study = load_study(study_file, seeds)
    if not study.settings.split.reserve:
        raise InputError(
            f"{study.path.name} reserves no units, so there is nothing to lock. Set split.reserve."
        )
    development = development_of(study)
    written, scored, units = write_lock(study, plan_of(study), development)
    compare = study.settings.compare
    print(
        f"Locked {len(study.arms)} arm(s), their code, the endpoint {compare.endpoint} and "
        f"{len(compare.contrasts or ())} contrast(s) in {study.lock_file}."
    )
    if written.spent_by:
        print(
            f"By {study.ledger_file.name}, earlier runs may have scored this reserve or trained on it, so "
            "the result will be labelled exploratory."
        )
    elif scored:
        print("This plan was the first to score the reserve. The next run restores that result.")
    else:
        print(f"The next run scores the {units:,} reserved units. Publish the lock before it.")
    return 0


def audit(folder: Path) -> int:
    """Check the schemas, digests and lineage of a working run."""
    from foldseal import digests
    from foldseal.errors import IntegrityError
    from foldseal.format.bag import is_intact
    from foldseal.planning.jobs import JobGraph
    from foldseal.provenance import audit as auditing
    from foldseal.provenance.layout import Results

    results = Results(folder)
    graph = JobGraph.load(results) if results.jobs.exists() else JobGraph(results, folder, {}, {})
    planned = (name for job in graph.jobs.values() for name in job.products)
    found = auditing.audit(results, graph.outside, graph.trees, planned)
    if not graph.jobs:
        found.faults.append(
            IntegrityError(
                results.jobs, "is missing, so the source and the code were not compared. Run the study."
            )
        )
    if not results.pointer.exists():
        print("This run has not been sealed.")
    elif not is_intact(results.bundle(), digests.of_file):
        found.faults.append(
            IntegrityError(results.bundle(), "is missing, or was changed after it was published.")
        )
    for fault in found.faults:
        print(fault, file=sys.stderr)
    verdict = f"{len(found.faults)} fault(s)" if found.faults else "all consistent"
    print(f"Audited {found.receipts} receipts and {found.files} files: {verdict}.")
    return 1 if found.faults else 0


def verify(bundle: Path, sha256: str, items: Path | None) -> int:
    """Rehash a bundle, follow its lineage and recompute every estimate."""
    from foldseal.verify import verifier as verifying

    # Nothing should hold up the hashing: neither idle BLAS threads, nor waits for the interpreter's lock.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(1e-4)
    verified = verifying.verify(bundle, sha256, items)

    from foldseal.cli.printing import print_definitions, print_overrides, print_summary, print_verified

    print_summary(verified.summary)
    print_overrides(verified.study.overrides)
    print_definitions(verified.summary, verified.analysis.estimates)
    print_verified(verified, items)
    return 0


def gc(dry_run: bool) -> int:
    """Remove from the store what no folder under results/ needs. Bundles always stay."""
    from foldseal.execution.store_gc import collect

    count, size = collect(dry_run=dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {count} files, {size / 1e6:,.1f} MB.")
    return 0
