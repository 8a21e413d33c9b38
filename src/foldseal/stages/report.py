"""Write the page."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from foldseal.data.hdf5 import read_dataset
from foldseal.format.documents import read_document
from foldseal.format.job_id import JobId
from foldseal.format.job_settings import Picturing
from foldseal.format.records import Admission, FitRecord, Proof
from foldseal.format.summary import Summary
from foldseal.format.tables import Columns, read_table, stack
from foldseal.format.totals import TotalsDocument
from foldseal.format.tuning import Tuned
from foldseal.report.canvas import encoded, styled
from foldseal.report.findings import Drawn, Findings
from foldseal.report.page import render
from foldseal.report.page_settings import Reporting
from foldseal.stages.task import Task, table_role
from foldseal.statistics.analysis import ViewEntry


def report(task: Task) -> None:
    reporting = task.told(Reporting)
    summary = read_document(task.input("summary"), Summary)
    subjects = [*summary.arms, *(f"{name} (baseline)" for name in summary.baselines)]
    proofs, histories, tuned = map(task.all_of, ("proof", "history", "tuning"))

    def place(job_id: JobId) -> tuple[int, ...]:
        """The order in which the planner listed them is in no key."""
        seed = 0 if job_id.seed is None else reporting.seeds.index(job_id.seed)
        return job_id.inner is not None, seed, reporting.views.index(str(job_id.view)), job_id.inner or 0

    findings = Findings(
        reporting.page,
        summary,
        reporting.estimates,
        read_document(task.input("admission"), Admission),
        proofs={_title(view): read_document(proofs[view], Proof) for view in sorted(proofs, key=place)},
        histories={
            fit: read_document(histories[fit], FitRecord)
            for fit in sorted(histories, key=lambda fit: (fit.arm, place(fit)))
        },
        tuned={fit: read_document(tuned[fit], Tuned) for fit in sorted(tuned, key=place)},
        pictures=list(_pictures(task, reporting.pictured, subjects)),
        reserved_pictures=list(_pictures(task, reporting.reserved, subjects)),
    )
    task.output("page").write_text(render(findings), encoding="utf-8")
    if "totals" in task.gathered:
        public = findings.for_a_private_bundle(
            read_document(task.input("public summary"), Summary),
            read_document(task.input("totals"), TotalsDocument).withheld_fits,
        )
        task.output("public page").write_text(render(public), encoding="utf-8")


def _title(view: JobId) -> str:
    return str(view.view) if view.inner is None else f"{view.view}/inner-{view.inner}"


def _pictures(task: Task, views: list[ViewEntry], subjects: list[str]) -> Iterator[Drawn]:
    """Each of the kind's, for each part."""
    folds: dict[str | None, dict[str | None, int]] = {}
    for view in views:
        if not view.repeat:  # the first has each item once
            folds.setdefault(view.part, {})[view.name] = view.fold
    for (index, picture), (part, fold_of) in product(enumerate(task.told(Picturing).pictures), folds.items()):
        tables = task.all_of(table_role(picture.table))
        shares: dict[str, list[Columns]] = {subject: [] for subject in subjects}
        for job_id in sorted(
            (job for job in tables if job.view in fold_of), key=lambda job: fold_of[job.view]
        ):
            rows = read_table(tables[job_id])
            rows |= {"fold": np.full(len(rows["item"]), fold_of[job_id.view])}
            shares[job_id.arm or f"{job_id.baseline} (baseline)"].append(rows)
        with styled():
            dataset = read_dataset(task.input("dataset"), part, task.roots)
            drawn = {subject: stack(own) for subject, own in shares.items() if own}
            image = encoded(task.function(f"picture-{index}")(dataset, drawn))
        yield Drawn(f"{picture.title}: {part}" if part else picture.title, picture.caption, image)
