"""Write the page."""

from foldseal.files import read_json
from foldseal.provenance.instance import Instance
from foldseal.report.page import Findings, render
from foldseal.stages.task import Task


def report(task: Task) -> None:
    settings = task.settings
    documents = {name: read_json(path) for name, path in task.inputs.items()}
    fits = [
        Instance("train", view, arm, seed)
        for arm in documents["summary.json"]["arms"]
        for seed in settings["seeds"]
        for view in settings["views"]
    ]
    findings = Findings(
        kind=settings["kind"],
        summary=documents["summary.json"],
        admission=documents["dataset/admission.json"],
        proofs={view: documents[Instance("prove", view).file("proof.json")] for view in settings["views"]},
        histories={fit: documents[fit.file("history.json")] for fit in fits},
        estimates={estimate["name"]: estimate for estimate in settings["estimates"]},
        charts=settings["charts"],
        overrides=settings["overrides"],
        warm_starts=settings["warm_starts"],
    )
    (task.out / "report.html").write_text(render(findings), encoding="utf-8")
