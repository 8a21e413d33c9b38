"""Write the page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from foldseal.data.hdf5 import read_dataset
from foldseal.files import Json, read_json
from foldseal.format.documents import parse_document
from foldseal.format.job_id import JobId
from foldseal.format.private_files import TOTALS
from foldseal.format.records import Admission, FitRecord, Proof
from foldseal.format.summary import Summary
from foldseal.format.tables import read_table, stack
from foldseal.report.figures import encoded, styled
from foldseal.report.page import Drawn, Findings, render
from foldseal.report.page_settings import Page
from foldseal.stages.task import Task
from foldseal.statistics.estimates import Estimate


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
        page=parse_document(settings["page"], Page, "settings"),
        summary=parse_document(documents["summary.json"], Summary, "summary.json"),
        admission=parse_document(documents["dataset/admission.json"], Admission, "admission.json"),
        proofs={
            view: parse_document(documents[name], Proof, name)
            for view, name in proofs.items()
            if name in documents
        },
        histories={
            fit: parse_document(documents[fit.file("history.json")], FitRecord, fit.folder) for fit in fits
        },
        estimates=parse_document(settings["estimates"], list[Estimate], "settings"),
        pictures=list(_pictures(task, documents["summary.json"])),
    )
    (task.out / "report.html").write_text(render(findings), encoding="utf-8")
    if TOTALS in documents:
        public = findings.for_a_private_bundle(
            parse_document(documents["summary.public.json"], Summary, "summary.public.json"),
            documents[TOTALS]["withheld_fits"],
        )
        (task.out / "report.public.html").write_text(render(public), encoding="utf-8")


def _pictures(task: Task, summary: Json) -> Iterator[Drawn]:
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
        yield Drawn(picture["title"] + (f": {part}" if part else ""), picture["caption"], image)
