"""Write the page."""

from foldseal.files import read_json
from foldseal.provenance.instance import Instance
from foldseal.report.page import Findings, render
from foldseal.stages.task import Task


def report(task: Task) -> None:
    settings = task.settings
    documents = {name: read_json(path) for name, path in task.inputs.items()}
    proofs = {view: Instance("prove", view).file("proof.json") for view in settings["views"]}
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
        **settings["page"],
    )
    (task.out / "report.html").write_text(render(findings), encoding="utf-8")
