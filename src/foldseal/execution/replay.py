"""A sealed study, run again in a clean folder with an empty store."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from foldseal import digests
from foldseal.bundle.opened import Opened
from foldseal.errors import FoldsealError, InputError, listing
from foldseal.execution.scratch_runs import development_of, work
from foldseal.files import write_json
from foldseal.format.documents import write_document
from foldseal.format.layout import LOCK
from foldseal.format.locking import CONFIRMATORY, Lock
from foldseal.format.options import common_options
from foldseal.format.receipts import SOURCE
from foldseal.format.source_paths import as_sections, with_roots
from foldseal.planning.catalogue import ANSWERS, MODEL, REFIT, SNAPSHOT, STAGES
from foldseal.planning.wiring import wire
from foldseal.provenance.layout import RESULTS, Results
from foldseal.reserve.ledger import Entry
from foldseal.study.file import load_study
from foldseal.study.recovery import lay_out_folder
from foldseal.study.study import lock_file_of

_STUDY = "study.yaml"


def lay_out(bundle: Opened, sources: Sequence[Path], inputs: Sequence[Path], base: Path) -> Path:
    """The study as its authors had it, from the bundle and the source. Returns its folder, within `base`.

    Raises:
        InputError: The source, an input, a donor or the list of some ids is not at hand.
    """
    study = bundle.items.study(bundle.study) if bundle.items else bundle.study
    if study.has_concealed_ids:
        raise InputError(
            "This study names some of its units, and its bundle has only their digest. Ask its authors for "
            "their folder results/NAME/items/DIGEST, and give that with --items."
        )
    near = [*inputs, *(source.absolute().parent for source in sources)]
    folder = lay_out_folder(bundle, base, study.inputs, near, "--input")
    if sources and not study.roots:
        raise InputError("This study generates its data, and takes no --source.")
    links = _link_sources(bundle, study.roots, sources, folder)
    write_json(folder / _STUDY, study.document | as_sections(with_roots(study.sources, links)))

    for digest in _donors(bundle):
        beside = [path.absolute().parent / digest for path in (bundle.origin, *sources)]
        if not (found := next(filter(Path.is_dir, beside), None)):
            raise InputError(
                f"A warm start needs the bundle {digest}. Put it beside this bundle or the source."
            )
        (folder / digest).symlink_to(found)
    if confirmation := bundle.found.analysis.confirmation:
        _spend_reserve(folder / _STUDY, bundle.root / LOCK, was_first=confirmation.status == CONFIRMATORY)
    return folder


def _spend_reserve(study_file: Path, sealed_lock: Path, *, was_first: bool) -> None:
    """The reserve is spent, and a replay is no new look at it. A lock has no ids, so the data give them."""
    lock = Lock.read(sealed_lock)
    shutil.copyfile(sealed_lock, lock_file_of(study_file))
    with chdir(study_file.parent):
        study = load_study(study_file)
        development = development_of(study).entry
    if (plan := lock.plan | {"data": development.data}) != lock.plan:  # the replay is to show if that matters
        write_document(study.lock_file, structs.replace(lock, plan=plan))
    first = digests.of_json(lock.plan) if was_first else "an earlier one"
    entry = Entry(first, study.settings.split.by, development.data, development.reserve)
    write_document(study.ledger_file, [entry])


def retrain(bundle: Opened, folder: Path, cores: int) -> Path:
    """Returns the new results."""
    command = [sys.executable, "-P", "-m", "foldseal", "run", _STUDY, "--cores", str(cores)]
    if subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode:
        raise FoldsealError(f"The replay did not finish. Its folder is kept: {folder}")
    return folder / RESULTS / bundle.study.name


def rescore(bundle: Opened, folder: Path, cores: int) -> Path:
    """The sealed models and the baselines, evaluated on the source. Returns the new results."""
    graph = replace(wire(load_study(folder / _STUDY)), results=Results(folder / RESULTS / bundle.study.name))
    graph.save()
    every = [job.job_id for job in graph.jobs.values()]
    outer = [job_id for job_id in every if job_id.inner is None and job_id.refit is None]
    taken = [job_id.file(MODEL.file) for job_id in outer if job_id.stage == SNAPSHOT.name]
    # No bundle has the models of refits, so their answers stand as they were sealed.
    taken += [job_id.file(ANSWERS.file) for job_id in every if job_id.stage == REFIT.name]
    for name in taken:
        if not (sealed := bundle.output(name)):
            raise InputError(f"The bundle withholds {name}. Give its items with --items, or replay it whole.")
        graph.path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sealed, graph.path(name))
    stages = [stage.name for stage in STAGES.values() if stage.rescored]
    work(
        graph, *([job_id.name for job_id in outer if job_id.stage == stage] for stage in stages), cores=cores
    )
    return graph.results.root


def _link_sources(bundle: Opened, names: list[str], given: Sequence[Path], folder: Path) -> list[str]:
    if given and len(given) != len(names):
        raise InputError(f"The study read {listing(names)}. Give --source once for each, in that order.")
    if sorted(path.name for path in given) == sorted(names):
        given = sorted(given, key=lambda path: names.index(path.name))
    elif len(given) > 1:
        print("Taking", *(f"{path} for {name}" for path, name in zip(given, names, strict=True)), sep="\n  ")
    (folder / SOURCE).mkdir(exist_ok=True)
    links = [SOURCE + Path(name).name for name in names]
    for name, link, source in zip(names, links, given or [bundle.root / link for link in links], strict=True):
        if not source.exists():
            raise InputError(
                f'The study read "{name}", and {source} is missing. Give its place with --source.'
            )
        (folder / link).symlink_to(source.resolve())
    return links


def _donors(bundle: Opened) -> list[str]:
    starts = (common_options(options).warm_start for options in bundle.study.fit_options())
    return sorted({Path(start.bundle).name for start in starts if start and start.bundle})
