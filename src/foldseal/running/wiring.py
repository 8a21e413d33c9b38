"""The plan expanded into jobs: what each stage reads, writes, calls and is told."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace

from foldseal.bundle.locking import frozen_plan
from foldseal.files import Json, plain
from foldseal.provenance import digests
from foldseal.provenance.instance import Instance
from foldseal.provenance.layout import Results
from foldseal.provenance.paths import sources_of
from foldseal.provenance.receipts import ANSWERS, LOCK, OUT_OF_FOLD
from foldseal.running.factory import Factory
from foldseal.running.fit_jobs import COHORT, DATASET, FOLDS, FitJobs, training_view
from foldseal.running.jobs import Job, JobGraph
from foldseal.running.reserve import standing
from foldseal.study.derived import declare, traced_arms
from foldseal.study.file import Study
from foldseal.study.plan import Baseline, Fit, View, make_plan
from foldseal.study.trust import references

_WORKING_FILES = (
    "dataset.h5",
    "training.h5",
    "state.safetensors",
    "snapshots.safetensors",
    "in_training.parquet",
    OUT_OF_FOLD,
)
"""They hold the data, or more than inference and checking need. A bundle has only their digests."""


def wire(study: Study) -> JobGraph:
    wiring = _Wiring(study)
    jobs = wiring.development()
    confirmation, outside = None, dict(study.sources.files)
    if study.locked:
        plan = wiring.frozen(jobs)
        confirmation = {"status": standing(study, plan), "plan": digests.of_json(plan)}
        jobs += wiring.reserve(confirmation["plan"])
        outside[LOCK] = study.lock_file
    jobs.append(wiring.summarize(jobs, confirmation))
    jobs.append(wiring.report(jobs))
    outside |= wiring.factory.user_code()
    jobs.append(wiring.seal(jobs, outside))
    by_name = {job.instance.name: job for job in jobs}
    return JobGraph(Results.of(study.name), study.path.parent, by_name, outside | wiring.fits.donors)


def plan_of(study: Study) -> Json:
    """What a lock would freeze."""
    wiring = _Wiring(study)
    return wiring.frozen(wiring.development())


def rehearsal(study: Study, fit: Instance) -> Job:
    wiring = _Wiring(study)
    return wiring.fits.rehearsal(next(each for each in wiring.plan.fits if each.at(fit.stage) == fit))


class _Wiring:
    def __init__(self, study: Study) -> None:
        self.study, self.settings = study, study.settings
        self.plan, self.declared = make_plan(study), declare(study)
        self.factory = Factory(study)
        self.fits = FitJobs(study, self.factory)
        first = next(view for view in self.plan.views if view.develops), self.settings["seeds"][0]
        self._gated = {fit.arm: fit for fit in self.plan.fits if (fit.view, fit.seed) == first}
        self._gates = {arm: list(self.fits.gates(fit)) for arm, fit in self._gated.items()}

    def development(self) -> list[Job]:
        """Every job up to the evaluations, but for those that look at the reserve."""
        views = [view for view in self.plan.views if view.final or not view.confirms]
        fits, folded = self._fits_of(views), [view for view in views if view.develops]
        jobs = [*self._dataset(), *self._training(views)]
        jobs += (self.fits.evaluation(each) for each in self.plan.evaluations if each.subject.view.develops)
        if declared := self.study.kind.answers:
            jobs += (self.fits.answer(fit, declared) for fit in fits)
            jobs += (
                self.fits.answer(Baseline(view, name), declared)
                for name in declared.baselines
                for view in folded
            )
        fits, traced = [fit for fit in fits if fit.view.develops], traced_arms(self.study)
        jobs += (self.fits.trace(fit) for fit in fits if fit.arm in traced)
        jobs += (self.fits.validation(fit) for fit in fits if self.settings["compare"].get("on_validation"))
        return jobs + [self.fits.recall(fit) for fit in fits if self.settings["compare"]["in_training"]]

    def frozen(self, development: list[Job]) -> Json:
        codes = [(job.instance.stage, job.code) for job in development]
        codes.append(("summarize", self.factory.code("summarize", {"kind": self.study.declaration})))
        return frozen_plan(self.settings, self.study.donors.source_digest, codes)

    def reserve(self, plan: str) -> Iterator[Job]:
        """The first jobs to see reserved data name the plan, which is how the ledger learns of them."""
        jobs = self._training([view for view in self.plan.views if view.confirms and not view.final])
        jobs += (self.fits.evaluation(each) for each in self.plan.evaluations if each.subject.view.confirms)
        for job in jobs:
            first = job.instance.stage != "prove" and DATASET in job.inputs.values()
            yield (
                replace(job, settings=job.settings | {"plan": plan}, inputs={**job.inputs, "lock": LOCK})
                if first
                else job
            )

    def summarize(self, jobs: list[Job], confirmation: Json | None) -> Job:
        compare, reserved = (
            self.settings["compare"],
            [view.entry for view in self.plan.views if view.confirms],
        )
        if confirmation:
            confirmation = confirmation | (
                {"views": reserved} if "parts" in self.settings else {"view": reserved[0]}
            )
        analysis = {
            "study": self.study.name,
            "views": [view.entry for view in self.plan.views if view.develops],
            "arms": sorted(self.settings["arms"]),
            "seeds": self.settings["seeds"],
            "baselines": list(self.study.kind.baselines),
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
            }
        tables = [f"{table['name']}.parquet" for table in self.declared.tables]
        outputs = ["summary.json", *tables, *(["in_training.parquet"] if compare["in_training"] else [])]
        inputs = _named(_files(job for job in jobs if job.instance.view), "proof.json", ANSWERS, *tables)
        inputs[COHORT] = COHORT
        return self.factory.job(
            Instance("summarize"), plain(analysis), inputs, outputs, {"kind": self.study.declaration}
        )

    def report(self, jobs: list[Job]) -> Job:
        settings, writers = self.settings, {name: _box(job.instance) for job in jobs for name in job.products}
        kind = self.study.kind
        stages: Json = {}
        for job in jobs:
            stage = stages.setdefault(_box(job.instance), {"jobs": 0, "reads": set()})
            stage["jobs"] += 1
            # A warm start from another arm would lead from `snapshot` back to `train`.
            read = (name for role, name in job.inputs.items() if role != "donor")
            stage["reads"].update(writers[name] for name in (*read, *job.after) if name in writers)
        page = {
            "kind": settings["kind"],
            "charts": list(map(asdict, self.declared.charts)),
            "notes": list(self.study.kind.notes.items()),
            "endpoint": settings["compare"]["endpoint"],
            "links": settings["compare"]["links"],
            "split": {
                name: value
                for name, value in settings["split"].items()
                if not isinstance(value, list) and name != "reserve"
            },
            "overrides": settings["overrides"],
            "gates": settings.get("gates", []),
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
        last = _files(job for job in jobs if job.instance.extensions is None and job.instance.inner is None)
        inputs = _named(last, "summary.json", "admission.json", "history.json") | _named(
            _files(jobs), "proof.json"
        )
        told["pictures"], calls = [], {}
        told["pictured"] = [view.entry for view in self.plan.views if view.develops]
        pictured = {view["name"] for view in told["pictured"]}
        for index, picture in enumerate(self.study.kind.pictures):
            drawn = (job for job in jobs if job.instance.view in pictured)
            first = _files(job for job in drawn if job.instance.seed in (None, settings["seeds"][0]))
            inputs |= _named(first, f"{picture.table}.parquet") | {DATASET: DATASET}
            told["pictures"].append(
                {name: each for name, each in asdict(picture).items() if name != "function"}
            )
            calls[f"picture-{index}"] = picture.function
        return self.factory.job(Instance("report"), plain(told), inputs, ["report.html"], calls)

    def seal(self, jobs: list[Job], outside: Iterable[str]) -> Job:
        publish = self.settings["publish"]
        withheld = set(_WORKING_FILES)
        if not publish["predictions"]:
            withheld |= {f"{table['name']}.parquet" for table in self.declared.tables if table["private"]}
        names = [name for job in jobs for name in job.products if name.rpartition("/")[2] not in withheld]
        names += [name for name in outside if publish["data"] or name not in self.study.sources.files]
        return self.factory.job(Instance("seal"), {"study": self.settings}, _named(names), ["bundle.sha256"])

    def _dataset(self) -> Iterator[Job]:
        split, sources = self.settings["split"], self.study.sources
        settings = self.study.reading | {
            "format": "".join(path.suffix.lower() for path in sources.roots.values() if path.is_file()),
            "diagnostic": self.settings["diagnostic"],
        }
        calls = {"read": self.study.kind.read}
        for part, source in sources_of(self.settings).items():
            own = references(self.study.kind.code, source)
            calls |= {f"{f'parts.{part}' if part else 'source'}.{name}": each for name, each in own.items()}
        outputs = ["dataset.h5", "admission.json"]
        yield self.factory.job(Instance("admit"), settings, sources.inputs, outputs, calls)
        settings = {"split": split, "links": self.settings["compare"]["links"]}
        settings |= {"scored": split["validation"]} if self.settings["compare"].get("on_validation") else {}
        yield self.factory.job(
            Instance("split"), settings, {"dataset": DATASET}, ["folds.parquet", "cohort.parquet"]
        )

    def _fits_of(self, views: list[View]) -> list[Fit]:
        chosen = set(views)
        return [fit for fit in self.plan.fits if fit.view in chosen]

    def _training(self, views: list[View]) -> list[Job]:
        fits = self._fits_of(views)
        inner = dict.fromkeys(each.view for fit in fits for each in fit.needs)
        jobs = [job for view in (*views, *inner) for job in self._view(view)]
        jobs += (job for fit in fits for job in self.fits.crossing(fit))
        jobs += (job for fit in fits if fit == self._gated[fit.arm] for job in self._gates[fit.arm])
        passed = {arm: tuple(job.instance.receipt for job in gates) for arm, gates in self._gates.items()}
        return jobs + [job for fit in fits for job in self.fits.training(fit, passed[fit.arm])]

    def _view(self, view: View) -> Iterator[Job]:
        inputs = {"dataset": training_view(view.outer)["view"] if view.inner else DATASET, "folds": FOLDS}
        yield self.factory.job(view.at("mask"), view.settings, inputs, ["training.h5"])
        if (
            view.inner or not view.final or ("reserve" in self.settings["split"] and not view.part)
        ):  # or it holds nothing out
            yield self.factory.job(
                view.at("prove"), view.settings, inputs | training_view(view), ["proof.json"]
            )


def _box(instance: Instance) -> str:
    """Where the report's picture of the lineage shows it."""
    return instance.stage if instance.inner is None else "cross-fit"


def _files(jobs: Iterable[Job]) -> list[str]:
    return [job.instance.file(name) for job in jobs for name in job.outputs]


def _named(names: Iterable[str], *only: str) -> dict[str, str]:
    """For a stage that gathers, an input's name is its role. `only` are the file names to keep, if any."""
    return {name: name for name in names if not only or name.rpartition("/")[2] in only}
