"""Write the page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from foldseal.data.hdf5 import read_dataset
from foldseal.files import Json, read_json
from foldseal.format.concealment import public_history
from foldseal.format.job_id import JobId
from foldseal.format.private_files import TOTALS
from foldseal.format.tables import read_table, stack
from foldseal.report.figures import encoded, styled
from foldseal.report.page import Findings, render
from foldseal.stages.task import Task


def report(task: Task) -> None:
    settings = task.settings
    documents = {name: read_json(path) for name, path in task.inputs.items() if name.endswith(".json")}
    inner = [
        name.split("/", 1)[1].removesuffix("/proof.json") for name in sorted(documents) if "/inner-" in name
    ]
    proofs = {view: JobId("prove", view).file("proof.json") for view in (*settings["views"], *inner)}
    fits = [
        JobId("train", view, arm, seed)
        for arm in documents["summary.json"]["arms"]
        for seed in settings["seeds"]
        for view in settings["views"]
    ]
    findings = Findings(
        summary=documents["summary.json"],
        admission=documents["dataset/admission.json"],
        proofs={view: documents[name] for view, name in proofs.items() if name in documents},
        histories={fit: documents[fit.file("history.json")] for fit in fits},
        estimates={estimate["name"]: estimate for estimate in settings["estimates"]},
        pictures=list(_pictures(task, documents["summary.json"])),
        **settings["page"],
    )
    (task.out / "report.html").write_text(render(findings), encoding="utf-8")
    if TOTALS in documents:
        public = _for_a_private_bundle(
            findings, documents["summary.public.json"], documents[TOTALS]["withheld_fits"]
        )
        (task.out / "report.public.html").write_text(render(public), encoding="utf-8")


def _for_a_private_bundle(findings: Findings, summary: Json, withheld_fits: Json) -> Findings:
    histories: dict[JobId, Json] = {
        fit: public_history(history)
        | ({"epochs": [], "withheld": withheld_fits[fit.folder]} if fit.folder in withheld_fits else {})
        for fit, history in findings.histories.items()
    }
    admission: Json = findings.admission | {"notes": []}
    return replace(
        findings, summary=summary, admission=admission, histories=histories, pictures=(), private=True
    )


def _pictures(task: Task, summary: Json) -> Iterator[Json]:
    """Each of the kind's, for each part."""
    seed, parts = task.settings["seeds"][0], dict[str | None, list[Json]]()
    for view in task.settings["pictured"]:
        if not view.get("repeat"):  # the first has each item once
            parts.setdefault(view.get("part"), []).append(view)
    subjects = {arm: JobId("", arm=arm, seed=seed) for arm in summary["arms"]}
    subjects |= {f"{name} (baseline)": JobId("", baseline=name) for name in summary["baselines"]}
    for (index, picture), (part, views) in product(enumerate(task.settings["pictures"]), parts.items()):
        rows = {}
        for label, subject in subjects.items():
            names = {
                view["fold"]: replace(subject, view=view["name"]).file(f"{picture['table']}.parquet")
                for view in views
            }
            if tables := {
                fold: read_table(task.inputs[name]) for fold, name in names.items() if name in task.inputs
            }:
                rows[label] = stack(
                    [each | {"fold": np.full(len(each["item"]), fold)} for fold, each in tables.items()]
                )
        with styled():
            dataset = read_dataset(task.inputs["dataset/dataset.h5"], part, task.roots)
            image = encoded(task.function(f"picture-{index}")(dataset, rows))
        yield picture | {"image": image, "title": picture["title"] + (f": {part}" if part else "")}
