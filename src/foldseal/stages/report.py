"""Write the page."""

from collections.abc import Iterator
from dataclasses import replace

from foldseal.data.hdf5 import read_dataset
from foldseal.data.tables import read_table, stack
from foldseal.files import Json, read_json
from foldseal.provenance.instance import Instance
from foldseal.report.figures import encoded, styled
from foldseal.report.page import Findings, render
from foldseal.stages.task import Task


def report(task: Task) -> None:
    settings = task.settings
    documents = {name: read_json(path) for name, path in task.inputs.items() if name.endswith(".json")}
    inner = [
        name.split("/", 1)[1].removesuffix("/proof.json") for name in sorted(documents) if "/inner-" in name
    ]
    proofs = {view: Instance("prove", view).file("proof.json") for view in (*settings["views"], *inner)}
    fits = [
        Instance("train", view, arm, seed)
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


def _pictures(task: Task, summary: Json) -> Iterator[Json]:
    seed, views = task.settings["seeds"][0], task.settings["views"]
    subjects = {arm: Instance("", arm=arm, seed=seed) for arm in summary["arms"]}
    subjects |= {f"{name} (baseline)": Instance("", baseline=name) for name in summary["baselines"]}
    for index, picture in enumerate(task.settings["pictures"]):
        rows = {}
        for label, subject in subjects.items():
            names = (replace(subject, view=view).file(f"{picture['table']}.parquet") for view in views)
            if parts := [read_table(task.inputs[name]) for name in names if name in task.inputs]:
                rows[label] = stack(parts)
        with styled():
            figure = task.function(f"picture-{index}")(read_dataset(task.inputs["dataset/dataset.h5"]), rows)
            image = encoded(figure)
        yield picture | {"image": image}
