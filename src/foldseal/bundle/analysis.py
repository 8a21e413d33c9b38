"""From the evaluations' tables to the summary. `summarize` does it once, and `verify` again."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from foldseal.data.cohort import VALIDATION, check_cover, of_fold, of_other_folds, of_part
from foldseal.data.tables import Columns, read_table, select, stack
from foldseal.errors import IntegrityError
from foldseal.files import Json
from foldseal.provenance.instance import Instance
from foldseal.provenance.receipts import ANSWERS
from foldseal.statistics import answers
from foldseal.statistics.agreements import measure
from foldseal.statistics.bootstrap import Bootstrap
from foldseal.statistics.checks import judge
from foldseal.statistics.contrasts import Family
from foldseal.statistics.estimates import Agreement, Contrast, Criterion, Estimate, Intervals
from foldseal.statistics.estimation import COMPONENT, estimate_groups

ARMS, BASELINES = "arms", "baselines"


@dataclass(frozen=True)
class Analysis:
    """The settings of `summarize`, which its receipt seals."""

    study: str
    views: list[Json]
    """The `name` of each, the `fold` that it holds out, and perhaps its `part`."""
    arms: list[str]
    seeds: list[int]
    baselines: list[str]
    tables: list[Json]
    """The `name`, `keys` and `private` of each, with its evaluator's `stage` and `baselines`.

    One that only some arms have lists those under `arms`.
    """
    estimates: list[Json]
    criteria: list[Json]
    intervals: Json
    contrasts: list[Json] | None = None
    checks: list[Json] | None = None
    diagnostic: bool | None = None
    """These three are None in format 1."""
    confirmation: Json | None = None
    """The `status` and `plan` of a locked study, with its final `view` or its reserved parts' `views`."""
    answers: Json | None = None
    """If the fits answer questions: the `baselines` that do too, and the names of the `final` views."""
    agreements: Json | None = None
    """The `pairs` of arms, and the kind's `measures`."""

    def subjects(self, table: Json) -> Iterator[tuple[str, str]]:
        """Who has that table: (`arms` or `baselines`, name)."""
        yield from ((ARMS, arm) for arm in table.get(ARMS, self.arms))
        yield from ((BASELINES, name) for name in self.baselines if table["baselines"])

    def evaluations(self, table: Json, group: str, name: str) -> Iterator[tuple[Instance, Json]]:
        """The instances that wrote one subject's share of `table`, each with its view."""
        for view in self.views:
            if group == BASELINES:
                yield Instance(table["stage"], view["name"], baseline=name), view
            else:
                yield from ((Instance(table["stage"], view["name"], name, s), view) for s in self.seeds)

    def gather(self, root: Path, cohort: Columns, table: Json, group: str, name: str) -> Columns:
        """One subject's rows of `table`, each fold of which must cover its cohort exactly."""
        parts: list[Columns] = []
        for instance, view in self.evaluations(table, group, name):
            path = root / instance.file(f"{table['name']}.parquet")
            rows = read_table(path, "unit", "item", *table["keys"])
            seen, fold, own = table["stage"] == "recall", view["fold"], of_part(cohort, view.get("part"))
            covered = of_other_folds(own, fold, len(self.views)) if seen else of_fold(own, fold)
            covered = of_fold(own, VALIDATION) if table["stage"] == "validate" else covered
            check_cover(rows, table["keys"], covered, path)
            labels = {"arm": name, "seed": instance.seed} if group == ARMS else {}
            labels |= {key: view[key] for key in ("part", "fold") if key in view}
            if rows.keys() & {"arm", "seed", *labels} or (parts and [*labels, *rows] != list(parts[0])):
                raise IntegrityError(path, "does not have the columns that its sibling tables have.")
            length = len(rows["item"])
            parts.append({label: _repeated(value, length) for label, value in labels.items()} | rows)
        if (
            table["stage"] == "trace"
        ):  # where one fold trained for longer, its epochs alone are another cohort
            shared = reduce(np.intersect1d, (part["epoch"] for part in parts))
            parts = [select(part, np.isin(part["epoch"], shared)) for part in parts]
        return stack(parts)

    def gather_arms(self, root: Path, cohort: Columns, table: Json) -> Columns:
        return stack([self.gather(root, cohort, table, ARMS, arm) for arm in table.get(ARMS, self.arms)])

    def summarize(self, root: Path, cohort: Columns) -> Json:
        intervals = Intervals(**self.intervals)
        summary: Json = {"study": self.study, "intervals": asdict(intervals), **self._blank(), "criteria": []}
        summary["groups"] = self._blank()
        bootstrap, family = Bootstrap(intervals), Family(intervals, len(self.contrasts or ()))
        for table in self.tables:
            estimates = [Estimate(**each) for each in self.estimates if each["table"] == table["name"]]
            for group, name in self.subjects(table) if estimates else ():
                rows = self._with_components(root, cohort, table, group, name)
                for estimate in estimates:
                    figures = estimate_groups(estimate, rows, table["keys"], bootstrap)
                    place = summary["groups"] if estimate.by else summary
                    place[group][name][estimate.name] = figures if estimate.by else figures[0]
        bootstrap.run()
        order = [estimate["name"] for estimate in self.estimates]
        for figures in (*summary[ARMS].values(), *summary[BASELINES].values()):
            figures.update({name: figures.pop(name) for name in order if name in figures})
        for criterion in (Criterion(**each) for each in self.criteria):
            observed = summary[ARMS][criterion.arm][criterion.metric][criterion.on]
            summary["criteria"].append(
                asdict(criterion) | {"observed": observed, "passed": criterion.holds(observed)}
            )
        if self.contrasts is not None:
            for contrast in self.contrasts:
                self._add_contrast(family, Contrast(**contrast), root, cohort)
            summary["contrasts"] = family.judge()
        if self.checks is not None:
            summary["checks"] = [each for check in self.checks for each in self._judge(check, root, cohort)]
        if self.agreements:
            measures = [Agreement(**each) for each in self.agreements["measures"]]
            summary["agreements"] = [
                pair | {"measures": [self._agreement(each, pair, root, cohort) for each in measures]}
                for pair in self.agreements["pairs"]
            ]
        if self.answers:
            summary["answers"] = self._answers(root, self.answers)
        if self.diagnostic:
            summary["diagnostic"] = True
        if self.confirmation:
            found = self.of_reserve().summarize(root, cohort)
            own = {name: found[name] for name in (ARMS, BASELINES, "contrasts", "criteria", "checks")}
            own |= {"agreements": found["agreements"]} if self.agreements else {}
            summary["confirmation"] = {name: self.confirmation[name] for name in ("status", "plan")} | own
        return summary

    def of_reserve(self) -> "Analysis":
        """The same headline figures, on the reserve."""
        locked = self.confirmation or {}
        return replace(
            self,
            views=locked.get("views") or [locked["view"]],
            tables=[table for table in self.tables if table["stage"] not in ("trace", "recall", "validate")],
            estimates=[estimate for estimate in self.estimates if not estimate["by"]],
            confirmation=None,
            answers=None,
        )

    def _agreement(self, agreement: Agreement, pair: Json, root: Path, cohort: Columns) -> Json:
        table = {each["name"]: each for each in self.tables}[agreement.table]
        ours, theirs = (self.gather(root, cohort, table, ARMS, pair[side]) for side in ("arm", "against"))
        return measure(agreement, table["keys"], ours, theirs)

    def _answers(self, root: Path, who: Json) -> Json:
        def tables(*fits: Instance) -> list[Columns]:
            return [read_table(root / fit.file(ANSWERS), *answers.Answer._fields) for fit in fits]

        def of_arm(arm: str, view: str) -> list[Columns]:
            return tables(*(Instance("answer", view, arm, seed) for seed in self.seeds))

        views = [view["name"] for view in self.views]
        return {
            ARMS: {
                arm: answers.pool(
                    [of_arm(arm, view) for view in views],
                    [each for view in who["final"] for each in of_arm(arm, view)],
                )
                for arm in self.arms
            },
            BASELINES: {
                name: answers.pool([tables(Instance("answer", view, baseline=name)) for view in views])
                for name in who[BASELINES]
            },
        }

    def _judge(self, check: Json, root: Path, cohort: Columns) -> Iterator[Json]:
        table = {each["name"]: each for each in self.tables}[check["table"]]
        baseline = partial(self.gather, root, cohort, table, BASELINES)
        for arm in self.arms:
            rows = self.gather(root, cohort, table, ARMS, arm)
            yield {"arm": arm} | judge(check, table["keys"], rows, baseline)

    def _add_contrast(self, family: Family, contrast: Contrast, root: Path, cohort: Columns) -> None:
        estimate = Estimate(**{each["name"]: each for each in self.estimates}[contrast.metric])
        table = {each["name"]: each for each in self.tables}[estimate.table]
        sides = [
            (ARMS, contrast.arm),
            (ARMS if contrast.against in self.arms else BASELINES, contrast.against),
        ]
        ours, theirs = (self._with_components(root, cohort, table, *side) for side in sides)
        family.add(contrast, estimate, table["keys"], ours, theirs)

    def _with_components(self, root: Path, cohort: Columns, table: Json, group: str, name: str) -> Columns:
        """They come from the cohort, and never from an evaluator's table."""
        rows = self.gather(root, cohort, table, group, name)
        if self.contrasts is None:  # format 1 knew no components, and an evaluator was free to use the name
            return {column: values for column, values in rows.items() if column != COMPONENT}
        if COMPONENT in rows:
            raise IntegrityError(
                f"{table['name']}.parquet", f'has a column "{COMPONENT}", which only the cohort may have.'
            )
        if COMPONENT in cohort:
            rows[COMPONENT] = cohort[COMPONENT][np.searchsorted(cohort["item"], rows["item"])]
        return rows

    def _blank(self) -> Json:
        return {ARMS: {name: {} for name in self.arms}, BASELINES: {name: {} for name in self.baselines}}


def _repeated(value: object, length: int) -> np.ndarray:
    return np.full(length, value, dtype=object if isinstance(value, str) else np.int64)
