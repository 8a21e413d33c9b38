"""A sealed study, run again in a clean folder with an empty store."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path

from foldseal import digests
from foldseal.bundle.opened import Opened
from foldseal.errors import FoldsealError, InputError, listing
from foldseal.execution.scratch_runs import work
from foldseal.files import write_json
from foldseal.format.concealment import has_concealed_ids
from foldseal.format.declared import inputs_of
from foldseal.format.locking import CONFIRMATORY
from foldseal.format.receipts import LOCK, SOURCE
from foldseal.format.source_paths import roots_of, with_roots
from foldseal.planning.wiring import wire
from foldseal.provenance.layout import RESULTS, Results
from foldseal.reserve.earlier_use import divide
from foldseal.reserve.ledger import Entry
from foldseal.study.file import load_study
from foldseal.study.recovery import lay_out_folder

_STUDY = "study.yaml"
_EVALUATIONS = ("score", "reach", "rollout", "recall", "validate", "answer")


def lay_out(bundle: Opened, sources: Sequence[Path], inputs: Sequence[Path], base: Path) -> Path:
    """The study as its authors had it, from the bundle and the source. Returns its folder, within `base`."""
    study = bundle.items.study(bundle.study) if bundle.items else bundle.study
    if has_concealed_ids(study):
        raise InputError(
            "This study names some of its units, and its bundle has only their digest. Ask its authors for "
            "their folder results/NAME/items/DIGEST, and give that with --items."
        )
    near = [*inputs, *(source.absolute().parent for source in sources)]
    folder = lay_out_folder(bundle, base, inputs_of(study), near, "--input")
    if roots := roots_of(study):
        study = with_roots(study, _link_sources(bundle, roots, sources, folder))
    elif sources:
        raise InputError("This study generates its data, and takes no --source.")
    write_json(folder / _STUDY, study)

    for digest in _donors(bundle):
        beside = [each.absolute().parent / digest for each in (bundle.root.parent, *sources)]
        if not (found := next(filter(Path.is_dir, beside), None)):
            raise InputError(
                f"A warm start needs the bundle {digest}. Put it beside this bundle or the source."
            )
        (folder / digest).symlink_to(found)
    if confirmation := bundle.summary.confirmation:
        # The reserve is spent, and a replay is no new look at it.
        lock, place = bundle.read(LOCK), folder / _STUDY
        data = load_study(place).donors.source_digest
        shutil.copyfile(bundle.root / LOCK, place.with_suffix(".lock.json"))
        if data != lock["plan"]["data"]:  # then the replay is to show how far that matters
            write_json(place.with_suffix(".lock.json"), lock | {"plan": lock["plan"] | {"data": data}})
        first = digests.of_json(lock["plan"]) if confirmation.status == CONFIRMATORY else "an earlier one"
        _spend_reserve(place, first, data)
    return folder


def _spend_reserve(study_file: Path, plan: str, data: str | None) -> None:
    """A ledger in which `plan` has scored the reserve. A lock has no ids, so they come from the source."""
    with chdir(study_file.parent):
        study = load_study(study_file)
        reserve = divide(study).entry.reserve
    write_json(study.ledger_file, [asdict(Entry(plan, study.settings["split"].get("by"), data, reserve))])


def retrain(bundle: Opened, folder: Path, cores: int) -> Path:
    """Returns the new results."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "foldseal",
        "run",
        _STUDY,
        "--cores",
        str(cores),
        "--",
        "--quiet",
        "all",
    ]
    if subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode:
        raise FoldsealError(f"The replay did not finish. Its folder is kept: {folder}")
    return folder / RESULTS / str(bundle.study["name"])


def rescore(bundle: Opened, folder: Path, cores: int) -> Path:
    """The sealed models and the baselines, evaluated on the source. Returns the new results."""
    graph = replace(
        wire(load_study(folder / _STUDY)), results=Results(folder / RESULTS / bundle.study["name"])
    )
    graph.save()
    for job in graph.jobs.values():
        if job.job_id.stage == "snapshot" and job.job_id.inner is None:
            if not (model := bundle.output(name := job.job_id.file("model.safetensors"))):
                raise InputError(
                    f"The bundle withholds {name}. Give its items with --items, or replay it whole."
                )
            graph.path(name).parent.mkdir(parents=True)
            shutil.copyfile(model, graph.path(name))
    with ThreadPoolExecutor(cores) as pool:
        for stages in (["admit"], ["split"], ["mask"], _EVALUATIONS):
            list(
                pool.map(
                    lambda name: work(graph, name),
                    (
                        name
                        for name, job in graph.jobs.items()
                        if job.job_id.stage in stages and job.job_id.inner is None
                    ),
                )
            )
    return graph.results.root


def _link_sources(bundle: Opened, names: list[str], given: Sequence[Path], folder: Path) -> list[str]:
    if given and len(given) != len(names):
        raise InputError(f"The study read {listing(names)}. Give --source once for each, in that order.")
    if sorted(each.name for each in given) == sorted(names):
        given = sorted(given, key=lambda each: names.index(each.name))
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


def _donors(bundle: Opened) -> Iterator[str]:
    starts = (options.get("warm_start") or {} for options in bundle.every_options())
    yield from sorted({Path(start["bundle"]).name for start in starts if "bundle" in start})
