"""`foldseal run`: Snakemake on the packaged workflow, or a smoke run."""

import os
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from foldseal.errors import InputError
from foldseal.files import shipped

_WEIGHED_FOR_A_CORE = 3

_NO_POOL = "The environment variable CONDOR_CONFIG"
"""HTCondor's bindings warn whenever Snakemake loads them on a host without a pool."""


def run(
    study_file: Path,
    seeds: Sequence[int],
    cores: str,
    only: Sequence[str],
    recompute: bool,
    replace: bool,
    keep_going: bool,
    smoke: bool,
    verbose: bool,
    profile: str | None,
    feed: int | None,
    snakemake_arguments: Sequence[str] = (),
) -> int:
    """Run a study, under results/ in the working folder.

    Arguments after -- go to Snakemake.
    """
    from foldseal.cli.printing import print_conclusion
    from foldseal.execution.controller import Run

    if cores != "all" and not (cores.isdecimal() and int(cores) > 0):
        raise InputError(f'--cores is "{cores}". Give a positive number, or "all".')
    only = [part for listed in only for part in listed.split(",")]
    if smoke:
        if recompute or (snakemake_arguments and not profile):
            raise InputError(
                "--smoke takes no --recompute, and takes Snakemake's options only beside a --profile."
            )
        return _smoke(study_file, seeds, only, profile, snakemake_arguments)
    planned = Run(study_file, only, seeds, recompute=recompute, replace_other=replace)
    if not snakemake_arguments and planned.is_done:
        print("Nothing to do: every result is up to date.")
        print_conclusion(planned.results)
        return 0
    planned.require_folder()
    is_plain = not (profile or snakemake_arguments)
    if is_plain:  # torch is then imported while Snakemake is
        planned.warm_up()
    # First the user's arguments: a target after --config would be taken for one more setting.
    command = [*snakemake_arguments]
    command += ["--snakefile", str(shipped("Snakefile"))]
    command += ["--workflow-profile", str(shipped("profiles/default"))]
    if profile:
        command += ["--profile", _profile(profile)]
    if is_plain:
        # Receipts say all that Snakemake's records would, and it would weigh every ready job in each round.
        weighed = _WEIGHED_FOR_A_CORE * ((os.cpu_count() or 1) if cores == "all" else int(cores))
        command += ["--drop-metadata", "--scheduler-subsample", str(weighed)]
    if keep_going:
        command.append("--keep-going")
    command += ["--cores", cores, "--config", f"study={study_file.absolute()}"]
    command += [f"recompute={recompute}", f"replace={replace}"]
    # The last comma keeps Snakemake from reading a list of one, such as "1e3", as a number.
    if only:
        command.append(f"only={','.join(only)},")
    if seeds:
        command.append(f"seeds={','.join(map(str, seeds))},")

    from foldseal.backends.launch import Launch, launching

    with launching(Launch(planned if is_plain else None, verbose, feed)):
        return _snakemake(command, quietly=not (verbose or snakemake_arguments))


def _snakemake(command: Sequence[str], *, quietly: bool) -> int:
    warnings.filterwarnings("ignore", _NO_POOL)
    from foldseal.backends import snakemake
    from foldseal.backends.executors import require_usable

    return snakemake.main(command, require_usable, quietly=quietly)


def _profile(name: str) -> str:
    from foldseal.backends.cluster.queue import SCHEDULERS

    if name not in SCHEDULERS:
        return name
    if not find_spec(f"snakemake_executor_plugin_{name}"):
        raise InputError(f'--profile {name} needs the extra of that name: pip install ".[{name}]".')
    return str(shipped(f"profiles/{name}"))


def _smoke(
    study_file: Path, seeds: Sequence[int], only: Sequence[str], profile: str | None, further: Sequence[str]
) -> int:
    from foldseal.cli.printing import duration
    from foldseal.execution.smoke import smoke
    from foldseal.planning.jobs import JobGraph
    from foldseal.study.file import load_study

    def send(graph: JobGraph, job: str) -> int:
        print(f"Sending {job} to the cluster, and waiting for it.", flush=True)
        command = [
            *further,
            "--snakefile",
            str(shipped("workflow/smoke.smk")),
            "--profile",
            _profile(str(profile)),
        ]
        command += ["--workflow-profile", str(shipped("profiles/default")), "--cores", "1"]
        return _snakemake([*command, "--config", f"results={graph.results.root}", f"job={job}"], quietly=True)

    needs = smoke(load_study(study_file, seeds), only, send if profile else None)
    where = f"on {needs.host}" if profile else "here"
    print(f"{needs.fit} ran for a few steps, and took {needs.peak_mb:,} MB of memory at most.")
    print(
        f"An epoch takes about {duration(needs.epoch_seconds)} {where}, so a fit of {needs.epochs:,} takes "
        f"{duration(needs.seconds)}, and {needs.fits:,} such fits {duration(needs.fits * needs.seconds)}."
    )
    print(f"\nresources: {{mem_mb: {needs.mem_mb}, disk_mb: {needs.disk_mb}}}")
    return 0
