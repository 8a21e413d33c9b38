"""A finished study, in Python."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from foldseal import digests
from foldseal.bundle.opened import Opened
from foldseal.bundle.packing import pack
from foldseal.errors import InputError, suggest
from foldseal.format.layout import REPORT
from foldseal.provenance.layout import STORE
from foldseal.provenance.store import Store
from foldseal.report import methods, records
from foldseal.report.claim import render_cell
from foldseal.report.findings import Findings
from foldseal.report.sealed import findings_of
from foldseal.report.threats import threats
from foldseal.statistics import notation


class Result:
    """The results of one sealed bundle, which has been verified. A notebook shows it as the study's claim.

    It keeps giving that bundle's figures when the study is run again.
    """

    def __init__(self, opened: Opened) -> None:
        self._opened = opened

    @property
    def digest(self) -> str:
        """The SHA-256 that stands for the whole bundle. Publish it with your result."""
        return self._opened.digest

    @property
    def bundle(self) -> Path:
        """The bundle's folder, or its zip file."""
        return self._opened.origin

    @property
    def report(self) -> Path:
        """The HTML report. If the items of a private bundle are at hand, it is the authors' whole one."""
        opened = self._opened
        if opened.items and opened.study.is_private:
            return opened.items.file(REPORT, opened.receipts)
        opened.folder.keep()
        return opened.root / REPORT

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each `arm` and `metric`, with its `value` and the ends `low` and `high` of its interval.

        `n` counts the items that were scored, `units` their units, and `unscored` the others. `baseline`
        marks the kind's own rivals. A figure without an interval has NaN for its ends.
        """
        return _frame(records.results(self._findings.summary), records.RESULT)

    @property
    def contrasts(self) -> pd.DataFrame:
        """A row for each contrast of an `arm` `against` a rival, with its interval and its `verdict`."""
        return _frame(records.contrasts(self._findings.summary), records.CONTRAST)

    @property
    def answers(self) -> pd.DataFrame:
        """A row for each arm or baseline and each of the study's questions, or each point of a curve."""
        return _frame(
            records.answers(self._findings.summary), ("arm", "question", *records.ANSWER, "remarks")
        )

    @property
    def subgroups(self) -> pd.DataFrame:
        """As `summary`, for each `subgroup` of each `column` in `compare.subgroups`."""
        return _frame(records.subgroups(self._findings), records.SUBGROUP)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each arm's held-out `prediction` for each `item`, which is the position of a row of the table.

        A predicted class is given as text, with its own `probability`. `table("probabilities")` has those of
        all classes.

        Raises:
            InputError: The bundle withholds them, and it is not in the folder of the run that made it.
        """
        return self.table("predictions")

    @property
    def methods(self) -> str:
        """A paragraph on the study's methods, for a paper."""
        findings = self._findings
        return methods.paragraph(findings.page, findings.summary, findings.estimate(findings.page.endpoint))

    def table(self, name: str) -> pd.DataFrame:
        """One of the kind's tables of held-out items, such as `scores` or `probabilities`.

        Raises:
            InputError: The study has no such table, or it is not at hand.
        """
        files = {table.name: table.file for table in self._opened.found.analysis.tables}
        if name not in files:
            raise InputError(f'This study has no table "{name}". {suggest(name, files)}')
        if not (path := self._opened.output(files[name]) or next(self._unsealed(files[name]), None)):
            raise InputError(
                f'The bundle withholds the table "{name}", and the run that made it is not beside it. '
                "Run the study, or ask its authors to set publish.predictions."
            )
        return pd.read_parquet(path)

    def load(self, arm: str | None = None, **choices: Any) -> Any:
        """One of the bundle's models. `choices` are those of `foldseal.load`, such as `fold`."""
        from foldseal.api.load import load

        items = self._opened.items
        given: dict[str, Any] = {"items": items and items.folder} | choices
        return load(self.bundle, sha256=self.digest, arm=arm, **given)

    def export(self, folder: str | Path, *, with_items: bool = False) -> list[Path]:
        """Write the tables, the figures and the methods for a paper, as `foldseal export` does.

        Args:
            folder: Where to write them, in place of an earlier export's files.
            with_items: Whether to include the finer bins and the small subgroups that a private bundle lacks.
        """
        from foldseal.report.export import export

        opened = self._opened if with_items else replace(self._opened, items=None)
        return [Path(folder, name) for name in export(opened, Path(folder))]

    def pack(self, file: str | Path | None = None) -> Path:
        """Write the bundle as one zip file, as `foldseal pack` does, and return its path."""
        return pack(self._opened, Path(file) if file else None)

    def __repr__(self) -> str:
        findings = self._findings
        summary, endpoint = findings.summary, findings.page.endpoint
        reserved = (summary.confirmation and summary.confirmation.contrasts) or ()
        lines = [f"On the reserve: {notation.plainly(outcome)}." for outcome in reserved]
        lines += [f"{notation.plainly(outcome)}." for outcome in summary.contrasts or ()]
        lines += [f"Criterion: {notation.criterion(outcome)}." for outcome in summary.criteria]
        figures = {name: own[endpoint] for _, name, own in summary.headlines if endpoint in own}
        width = max(map(len, figures), default=0)
        lines += [f"  {name:{width}}  {endpoint} {notation.figure(own)}" for name, own in figures.items()]
        lines += [f"Note: {threat}" for threat in threats(findings)]
        return "\n".join([*lines, f"Sealed as {self.digest}"])

    def _repr_html_(self) -> str:
        return render_cell(self._findings, self.digest)

    @cached_property
    def _findings(self) -> Findings:
        return findings_of(self._opened)

    def _unsealed(self, name: str) -> Iterator[Path]:
        """Files with the digest that the bundle records. Its place is WORKDIR/results/NAME/bundles/DIGEST."""
        digest = next(
            own for receipt in self._opened.receipts for file, own in receipt.outputs if file == name
        )
        results = self.bundle.parent.parent
        places = [results / name, Store(results.parent.parent / STORE).file(digest)]
        return (path for path in places if path.is_file() and digests.of_file(path) == digest)


def open(bundle: str | Path, sha256: str | None = None, *, items: str | Path | None = None) -> Result:  # noqa: A001
    """Verify a bundle, and return its results. Nothing in the bundle is run.

    Args:
        bundle: A bundle's folder or zip file, or your own folder `results/NAME`, which stands for its newest.
        sha256: The bundle's digest, from somewhere that you trust. Your own folder needs none.
        items: The folder of what a private bundle withholds, if you have it and it is not beside the bundle.

    Raises:
        IntegrityError: The bundle does not have that digest, or disagrees with itself.
        InputError: It is no bundle, or it needs a digest.
    """
    return Result(Opened.trusted(Path(bundle), sha256).with_items(Path(items) if items else None))


def _frame(rows: Iterable[records.Record], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=list(columns)).astype(
        dict.fromkeys(("value", "low", "high"), float)
    )
