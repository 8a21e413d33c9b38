"""The jobs that gather from all the others: the summary, the report and the seal."""

from collections.abc import Iterable
from dataclasses import asdict

from foldseal.files import Json, plain
from foldseal.format.concealment import is_private
from foldseal.format.job_id import JobId
from foldseal.format.private_files import MARGINS, TOTALS
from foldseal.format.receipts import ANSWERS, OUT_OF_FOLD, SOURCE
from foldseal.planning.declaration import declare
from foldseal.planning.fit_jobs import COHORT, DATASET
from foldseal.planning.job_builder import JobBuilder
from foldseal.planning.jobs import Job
from foldseal.planning.plan import Plan
from foldseal.statistics.analysis import EVALUATIONS
from foldseal.statistics.reducers import newest
from foldseal.study.file import Study

_WORKING_FILES = (
    "dataset.h5",
    "training.h5",
    "state.safetensors",
    "snapshots.safetensors",
    "in_training.parquet",
    OUT_OF_FOLD,
)
"""They hold the data, or more than inference and checking need. A bundle has only their digests."""


class Conclusion:
    def __init__(self, study: Study, plan: Plan, factory: JobBuilder) -> None:
        self.study, self.settings, self.declared = study, study.settings, declare(study)
        self.plan, self.factory, self.private = plan, factory, is_private(study.settings)

    def summarize(self, jobs: list[Job], confirmation: Json | None) -> Job:
        compare = self.settings["compare"]
        if confirmation:
            reserved = [view.entry for view in self.plan.views if view.confirms]
            scored = {"views": reserved} if "parts" in self.settings else {"view": reserved[0]}
            confirmation = confirmation | scored
        analysis = {
            "study": self.study.name,
            "views": [view.entry for view in self.plan.views if view.develops],
            "arms": sorted(self.settings["arms"]),
            "seeds": self.settings["seeds"],
            "baselines": list(self.study.kind.baselines),
            "chance": self.study.kind.chance,
            "tables": self.declared.tables,
            "estimates": list(map(asdict, self.declared.estimates)),
            "criteria": compare["criteria"],
            "contrasts": compare["contrasts"],
            "checks": [
                asdict(check) | {"limits": compare["checks"][check.name]}
                for check in self.study.kind.checks
                if check.name in compare["checks"]
            ],
            "diagnostic": self.settings["diagnostic"],
            "intervals": {name: compare[name] for name in ("level", "draws", "seed")},
            "confirmation": confirmation,
        }
        if declared := self.study.kind.answers:
            final = [view.name for view in self.plan.views if view.final]
            analysis["answers"] = {"baselines": declared.baselines, "final": final}
        if pairs := compare.get("agreements"):
            analysis["agreements"] = {
                "pairs": pairs,
                "measures": list(map(asdict, self.study.kind.agreements)),
                "reducer": newest("median"),
            }
        tables = [f"{table['name']}.parquet" for table in self.declared.tables]
        outputs = ["summary.json", *tables, *(["in_training.parquet"] if compare["in_training"] else [])]
        inputs = _named(_files(job for job in jobs if job.job_id.view), "proof.json", ANSWERS, *tables)
        inputs[COHORT] = COHORT
        if self.private:
            views = [view.name for view in self.plan.views]
            analysis["private"] = {"views": sorted(views), "models": self.settings["publish"]["models"]}
            inputs |= _named(_files(jobs), "history.json", "gate.json")
            outputs += ["summary.public.json", TOTALS, MARGINS]
        return self.factory.job(
            JobId("summarize"), plain(analysis), inputs, outputs, {"kind": self.study.declaration}
        )

    def report(self, jobs: list[Job]) -> Job:
        settings, writers = self.settings, {name: _box(job.job_id) for job in jobs for name in job.products}
        kind = self.study.kind
        stages: Json = {}
        for job in jobs:
            stage = stages.setdefault(_box(job.job_id), {"jobs": 0, "reads": set()})
            stage["jobs"] += 1
            # A warm start from another arm would lead from `snapshot` back to `train`.
            read = (name for role, name in job.inputs.items() if not role.startswith("donor"))
            stage["reads"].update(writers[name] for name in (*read, *job.after) if name in writers)
        page = {
            "kind": settings["kind"],
            "charts": list(map(asdict, self.declared.charts)),
            "notes": list(self.study.kind.notes.items()),
            "endpoint": settings["compare"]["endpoint"],
            "links": settings["compare"]["links"],
            "split": f"Split by {settings['split'].get('by', 'unit')}.",
            "folds": sum(not view.final for view in self.plan.views),
            "repeats": settings["split"].get("repeats", 1),
            "cohorts": {table["name"]: EVALUATIONS[table["stage"]].cohort for table in self.declared.tables},
            "overrides": settings["overrides"],
            "gates": [gate["name"] for gate in settings.get("gates", [])],
            "privileges": {
                arm: privilege
                for arm, options in settings["arms"].items()
                if (privilege := kind.privileged and kind.privileged(options))
            },
            "warm_starts": {
                arm: each["warm_start"] for arm, each in settings["arms"].items() if each["warm_start"]
            },
            "stages": {name: each | {"reads": sorted(each["reads"])} for name, each in stages.items()},
        }
        told = {"page": page, "seeds": settings["seeds"], "views": [view.name for view in self.plan.views]}
        told["estimates"] = list(map(asdict, self.declared.estimates))
        last = _files(job for job in jobs if job.job_id.extensions is None and job.job_id.inner is None)
        inputs = _named(last, "summary.json", "summary.public.json", TOTALS, "admission.json", "history.json")
        inputs |= _named(_files(jobs), "proof.json")
        told["pictures"], calls = [], {}
        told["pictured"] = [view.entry for view in self.plan.views if view.develops]
        pictured = {view["name"] for view in told["pictured"]}
        for index, picture in enumerate(self.study.kind.pictures):
            drawn = (job for job in jobs if job.job_id.view in pictured)
            first = _files(job for job in drawn if job.job_id.seed in (None, settings["seeds"][0]))
            inputs |= _named(first, f"{picture.table}.parquet") | {DATASET: DATASET}
            told["pictures"].append(
                {name: each for name, each in asdict(picture).items() if name != "function"}
            )
            calls[f"picture-{index}"] = picture.function
        outputs = ["report.html", *(["report.public.html"] if self.private else [])]
        return self.factory.job(JobId("report"), plain(told), inputs, outputs, calls)

    def seal(self, jobs: list[Job], outside: Iterable[str]) -> Job:
        publish = self.settings["publish"]
        withheld = {*_WORKING_FILES, *([] if self.private else ["history.public.json", "gate.public.json"])}
        if not publish["predictions"]:
            withheld |= {f"{table['name']}.parquet" for table in self.declared.tables if table["private"]}
        names = [name for job in jobs for name in job.products if name.rpartition("/")[2] not in withheld]
        names += [name for name in outside if publish["data"] or not name.startswith(SOURCE)]
        outputs = ["bundle.sha256", "study.json"]
        return self.factory.job(JobId("seal"), {"study": self.settings}, _named(names), outputs)


def _box(job_id: JobId) -> str:
    """Where the report's picture of the lineage shows it."""
    return job_id.stage if job_id.inner is None else "cross-fit"


def _files(jobs: Iterable[Job]) -> list[str]:
    return [job.job_id.file(name) for job in jobs for name in job.outputs]


def _named(names: Iterable[str], *only: str) -> dict[str, str]:
    """For a stage that gathers, an input's name is its role. `only` are the file names to keep, if any."""
    return {name: name for name in names if not only or name.rpartition("/")[2] in only}
