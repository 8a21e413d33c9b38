"""The subcommands. Each returns its exit status, and imports what it needs so that the others start fast."""

import gc as collector
import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

_NO_POOL = "ignore:The environment variable CONDOR_CONFIG"
"""HTCondor's bindings warn whenever Snakemake loads them on a host without a pool."""


def check(study_file: Path) -> int:
    """Print the study with every default filled in, and the jobs that it needs."""
    from ruamel.yaml import YAML

    from foldseal.cli.printing import print_table
    from foldseal.running.wiring import wire
    from foldseal.study.file import load_study

    study = load_study(study_file)
    stages = Counter(job.instance.stage for job in wire(study).jobs.values())
    yaml = YAML()
    yaml.default_flow_style = None
    requests = [{name: each[name] for name in each if name != "options"} for each in study.requests]
    unkeyed = {"overrides": study.settings["overrides"] + requests, "resources": study.resources}
    yaml.dump(study.settings | unkeyed, sys.stdout)
    print()
    print_table([("stage", "jobs"), *stages.items(), ("total", stages.total())])
    return 0


def run(
    study_file: Path,
    cores: str,
    only: Sequence[str],
    recompute: bool,
    keep_going: bool,
    smoke: bool,
    profile: str | None,
    snakemake_arguments: Sequence[str] = (),
) -> int:
    """Run a study, under results/ in the present folder.

    Arguments after -- go to Snakemake.
    """
    from foldseal.cli.printing import print_conclusion
    from foldseal.errors import InputError
    from foldseal.files import shipped
    from foldseal.running.controller import Run

    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise InputError(f'--cores is "{cores}". Give a positive number, or "all".')
    only = [part for each in only for part in each.split(",")]
    if smoke:
        if recompute or profile or snakemake_arguments:
            raise InputError(
                "--smoke runs on this machine, without Snakemake. It takes no option but --only."
            )
        return _smoke(study_file, only)
    planned = Run(study_file, only, recompute=recompute)
    if not snakemake_arguments and planned.is_done:
        print("Nothing to do: every result is up to date.")
        print_conclusion(planned.results)
        return 0
    # First the user's arguments: a target after --config would be taken for one more setting.
    command = [sys.executable, "-P", "-W", _NO_POOL, "-m", "snakemake", *snakemake_arguments]
    command += ["--snakefile", str(shipped("Snakefile"))]
    command += ["--workflow-profile", str(shipped("profiles/default"))]
    command += ["--profile", _profile(profile)] if profile else []
    command += ["--keep-going"] * keep_going
    command += ["--cores", cores, "--config", f"study={study_file.absolute()}", f"recompute={recompute}"]
    command += (
        [f"only={','.join(only)},"] if only else []
    )  # the last comma keeps "1e3" from becoming a number
    return os.execv(sys.executable, command)  # so that signals reach Snakemake itself


def _profile(name: str) -> str:
    from importlib.util import find_spec

    from foldseal.errors import InputError
    from foldseal.files import shipped

    if name != "htcondor":
        return name
    if not find_spec("snakemake_executor_plugin_htcondor"):
        raise InputError('--profile htcondor needs the extra of that name: pip install ".[htcondor]".')
    return str(shipped("profiles/htcondor"))


def _smoke(study_file: Path, only: Sequence[str]) -> int:
    from foldseal.cli.printing import duration
    from foldseal.running.smoke import smoke
    from foldseal.study.file import load_study

    needs = smoke(load_study(study_file), only)
    print(f"{needs.fit} ran for a few steps, and took {needs.peak_mb:,} MB of memory at most.")
    print(
        f"An epoch takes about {duration(needs.epoch_seconds)} here, so a fit of {needs.epochs:,} takes "
        f"{duration(needs.seconds)}, and {needs.fits:,} such fits {duration(needs.fits * needs.seconds)}."
    )
    print(f"\nresources: {{mem_mb: {needs.mem_mb}, disk_mb: {needs.disk_mb}}}")
    return 0


def status(study_file: Path, why: bool) -> int:
    """Show each arm and fold, the fits under way, and each failure with the command that reruns it."""
    from foldseal.cli.status import print_status
    from foldseal.running.controller import Run

    return print_status(Run(study_file), why=why)


def audit(folder: Path) -> int:
    """Check the schemas, digests and lineage of a working run."""
    from foldseal.bundle.bag import is_intact
    from foldseal.errors import IntegrityError
    from foldseal.provenance import audit as auditing
    from foldseal.provenance import digests
    from foldseal.provenance.layout import Results
    from foldseal.running.jobs import JobGraph

    results = Results(folder)
    graph = JobGraph.load(results) if results.jobs.exists() else JobGraph(results, folder, {}, {})
    found = auditing.audit(
        results, graph.outside, (name for job in graph.jobs.values() for name in job.products)
    )
    if not (folder / "bundle.sha256").exists():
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


def verify(bundle: Path, sha256: str) -> int:
    """Rehash a bundle, follow its lineage and recompute every estimate."""
    from foldseal.bundle import verify as verifying

    # Nothing should hold up the hashing: idle BLAS threads, waits for the interpreter's lock, or
    # collections that search NumPy's modules for garbage, here and at exit.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.setswitchinterval(1e-4)
    collector.disable()
    verified = verifying.verify(bundle, sha256)
    collector.freeze()

    from foldseal.cli.printing import print_definitions, print_overrides, print_summary

    print_summary(verified.summary)
    print_overrides(verified.study)
    print_definitions(verified.summary, verified.estimates)
    print(f"\nVerified: {verified.files} files have their digests, and their tables give these figures.")
    return 0


def gc(dry_run: bool) -> int:
    """Remove from the store what no folder under results/ needs. Bundles always stay."""
    from foldseal.running.collect import collect

    count, size = collect(dry_run=dry_run)
    print(f"{'Would remove' if dry_run else 'Removed'} {count} files, {size / 1e6:,.1f} MB.")
    return 0
