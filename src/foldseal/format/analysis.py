"""What a summary is made from: the settings of `summarize`, and the tables that they call for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from foldseal.files import Json
from foldseal.format.job_id import JobId

ARMS, BASELINES = "arms", "baselines"


@dataclass(frozen=True)
class Analysis:
    """The settings of `summarize`, which its receipt seals."""

    study: str
    views: list[Json]
    """The `name` of each, the `fold` that it holds out, and perhaps its `part` and `repeat`."""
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
    """The `pairs` of arms, the kind's `measures` and, from format 4 on, their `reducer`."""
    chance: str | None = None
    """The baseline that has no skill."""
    private: Json | None = None
    """If the bundle withholds the items: the names of all `views`, and whether it has all the `models`."""

    def group_of(self, name: str) -> str:
        return ARMS if name in self.arms else BASELINES

    def subjects(self, table: Json) -> Iterator[tuple[str, str]]:
        """Who has that table: (`arms` or `baselines`, name)."""
        yield from ((ARMS, arm) for arm in table.get(ARMS, self.arms))
        yield from ((BASELINES, name) for name in self.baselines if table["baselines"])

    def evaluations(self, table: Json, group: str, name: str) -> Iterator[tuple[JobId, Json]]:
        """The instances that wrote one subject's share of `table`, each with its view."""
        for view in self.views:
            if group == BASELINES:
                yield JobId(table["stage"], view["name"], baseline=name), view
            else:
                yield from ((JobId(table["stage"], view["name"], name, s), view) for s in self.seeds)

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
