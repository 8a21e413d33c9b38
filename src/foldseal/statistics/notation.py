"""How a figure is written for people: the same in the terminal and in the report.

`verify` holds sealed reports to this text, so a change to the notation needs a new bundle format.
"""

import json
from collections.abc import Iterable, Iterator

from foldseal.errors import listing
from foldseal.files import Json
from foldseal.statistics.reducers import REDUCERS

DIAGNOSTIC = "This study is diagnostic: its figures do not hold for a deployed model, and none can be loaded"

SPREAD = (
    "Each answer is the mean of the folds' models, with their range. That range is no confidence interval"
)

MORE_FITS = "More fits may settle an open contrast: raise split.repeats or, on a given split, add seeds"

_DECIDED = ("better", "worse")


def number(value: float | None) -> str:
    """Three decimals near 1, four significant digits above that, and two below."""
    if value is None:
        return "n/a"
    size = abs(value)
    if size == 0:
        return "0.000"
    for below, form in ((1e-3, ".1e"), (1e-2, ".4f"), (10, ".3f"), (100, ".2f"), (1e3, ".1f"), (1e6, ".0f")):
        if size < below:
            return format(value, form)
    return f"{value:.3e}"


def figure(estimate: Json) -> str:
    """Such as `0.755 [0.690, 0.815]`."""
    text = number(estimate["value"])
    if estimate["low"] is not None:
        text += f" [{number(estimate['low'])}, {number(estimate['high'])}]"
    remarks = [f"{estimate['unscored']} unscored"] if estimate["unscored"] else []
    remarks += (f"{_spoken(flag)}: {count}" for flag, count in sorted(estimate.get("flagged", {}).items()))
    return text + (f" ({'; '.join(remarks)})" if remarks else "")


def footnotes(part: Json) -> list[str]:
    """For the results table: what its flags mean, and why some figures have no interval or no value."""
    notes = [
        f"{_spoken(flag).capitalize()}: {meaning}" for flag, meaning in sorted(part.get("flags", {}).items())
    ]
    lacking: dict[tuple[str, str], dict[str, list[str]]] = {}
    for name, figures in (*part["arms"].items(), *part["baselines"].items()):
        for metric, found in figures.items():
            if "withheld" in found:
                what = "figure" if found["value"] is None else "interval"
                lacking.setdefault((what, found["withheld"]), {}).setdefault(metric, []).append(name)
    for (what, cause), metrics in lacking.items():
        by_subjects: dict[str, list[str]] = {}
        for metric, names in metrics.items():
            everyone = len(names) == len(part["arms"]) + len(part["baselines"])
            by_subjects.setdefault("" if everyone else f" ({', '.join(names)})", []).append(metric)
        where = "; ".join(", ".join(names) + subjects for subjects, names in by_subjects.items())
        notes.append(f"No {what} for {where}: {cause}")
    return notes


def _spoken(name: str) -> str:
    return name.replace("_", " ")


def answer(found: Json) -> str:
    """Such as `0.143 (0.139 to 0.146 across folds), extrapolation`."""
    text = number(found["value"])
    if found["value"] is not None and number(found["lowest"]) != number(found["highest"]):
        text += f" ({number(found['lowest'])} to {number(found['highest'])} across folds)"
    if found.get("final") is not None:
        text += f", final fit {number(found['final'])}"
    return ", ".join([text, *found["remarks"]])


def answers(summary: Json) -> Iterator[tuple[str, str, str, Json]]:
    """Each answer and each point of a curve, after its place in the summary, who gave it, and to what."""
    for group, subjects in summary.get("answers", {}).items():
        for name, questions in subjects.items():
            subject = name + " (baseline)" * (group == "baselines")
            for question, found in questions.items():
                place = f"answers/{group}/{name}/{question}"
                if "points" not in found:
                    yield place, subject, question, found
                for index, each in enumerate(found.get("points", ())):
                    yield (
                        f"{place}/points/{index}",
                        subject,
                        f"{question} at {found['along']} = {each['at']:g}",
                        each,
                    )


def criterion(outcome: Json) -> str:
    """Such as `main regret is at most 0.05: passed, at 0.021`."""
    subject = f"{outcome['arm']} {outcome['metric']}"
    if outcome["on"] != "value":
        subject = f"the {outcome['on']} end of {subject}"
    limits = [(word, outcome[f"at_{word}"]) for word in ("least", "most")]
    claim = " and ".join(f"at {word} {limit:g}" for word, limit in limits if limit is not None)
    verdict = "passed" if outcome["passed"] else "FAILED"
    return f"{subject} is {claim}: {verdict}, at {number(outcome['observed'])}"


def check(outcome: Json) -> str:
    """Such as `main screen: passed, with regret 0.0031 (at most 0.005) and a gain of ...`."""
    seen, limits = outcome["observed"], outcome["limits"]
    if outcome["rule"] == "screen/1":
        found = (
            f"{seen['column']} {number(seen['value'])} (at most {limits['at_most']:g}), and a gain of "
            f"{number(seen['gain'])} on {outcome['against']} (at least {limits['margin']:g}), "
            f"over {seen['units']:,} units"
        )
        left_out = "unavailable"
    else:
        misses = " and ".join(f"{count:,} in {name}" for name, count in sorted(seen["failing"].items()))
        found = (
            f"{seen['rows']:,} rows, of which {misses} are further than {limits['atol']:g} + "
            f"{limits['rtol']:g}·|{outcome['against']}| from it; {seen['units']:,} units (at least "
            f"{limits['units']}) have {limits['rows']} or more rows"
        )
        left_out = "too few rows"
    if isinstance(units := outcome["left_out"], int):  # a private bundle only counts them
        found += f"; {left_out}: {units:,} unit(s)" if units else ""
    else:
        found += f"; {left_out}: {listing(units)}" if units else ""
    return f"{outcome['arm']} {outcome['name']}: {'passed' if outcome['passed'] else 'FAILED'}, with {found}"


def definition(estimate: Json) -> str:
    """Such as `the mean over items of scores.goal`."""
    text = f"{REDUCERS[estimate['reducer']].description} of {estimate['table']}.{estimate['column']}"
    text += "".join(f", given {name}" for name in estimate.get("given", ()))
    text += "".join(f", where {name} is {value!r}" for name, value in estimate["where"].items())
    return text + (f", resampled by {estimate['resample']}" if estimate["resample"] != "unit" else "")


def override(entry: Json) -> str:
    """Such as `fold 3 of main has other options than its arm: epochs: 200`."""
    options = ", ".join(
        f"{name}: {json.dumps(value, sort_keys=True)}" for name, value in sorted(entry["options"].items())
    )
    part = f" in {entry['part']}" if "part" in entry else ""
    return f"fold {entry['fold']} of {entry['arm']}{part} has other options than its arm: {options}"


def contrast(outcome: Json, advise: bool = True) -> str:
    """Such as `mlp against linear, mae difference -2.310 [-3.512, -1.104]: better, as a method`."""
    statistic = f"{outcome['metric']} {outcome['statistic'].replace('_', ' ')}"
    subject = f"{outcome['arm']} against {outcome['against']}"
    return f"{subject}, {statistic} {figure(outcome)}: {outcome['verdict']}{_scope(outcome, advise)}"


def _scope(outcome: Json, advise: bool) -> str:
    if "scope" not in outcome or outcome["low"] is None:
        return ""
    decided = outcome["verdict"] in _DECIDED
    if outcome["scope"] == "methods":
        methods = ", as a method" if decided else " between the methods"
        return f"{methods} on this training set" if outcome["folds"] == 1 else methods
    models = ", for these models only" if decided else " between these models"
    return models + "; add seeds to compare the methods" * advise


def is_open(part: Json) -> bool:
    """Whether more fits are good advice. On a reserve they would spend the confirmation."""
    return "status" not in part


def wants_fits(part: Json) -> bool:
    """Whether a contrast of methods has an interval, and no verdict."""
    return is_open(part) and any(
        outcome.get("scope") == "methods"
        and outcome["low"] is not None
        and outcome["verdict"] not in _DECIDED
        for outcome in part.get("contrasts", ())
    )


def agreement(outcome: Json) -> str:
    """Such as `base and base-mean, at the median: score_ratio 1.000, flux_difference 2.1e-04`."""
    measures = ", ".join(
        f"{found['name']} {figure(found) if 'low' in found else number(found['value'])}"
        for found in outcome["measures"]
    )
    return f"{outcome['arm']} and {outcome['against']}, at the median: {measures}"


def resampling(outcome: Json) -> str:
    """Such as `97.5% interval over 30 components, the largest with 3% of the items`."""
    if "withheld" in outcome:
        return f"no interval: {outcome['withheld']}"
    if outcome["largest_share"] is None:
        return "no item has both scores"
    share = f"{100 * outcome['largest_share']:.3g}%"
    groups = "units" if "scope" in outcome and outcome["components"] == outcome["units"] else "components"
    spread = f"{outcome['components']:,} {groups}, the largest with {share} of the items"
    spread += f", and {outcome['fits']:,} fits" if outcome.get("fits", 1) > 1 else ""
    return (
        f"{100 * outcome['level']:.4g}% interval over {spread}"
        if outcome["low"] is not None
        else f"no interval: {spread}"
    )


def headlines(summary: Json) -> dict[str, tuple[str, Json]]:
    """By a name for people, the text and the figure of each result that is not grouped."""
    found: dict[str, tuple[str, Json]] = {}
    parts = {"": summary} | ({"reserve: ": summary["confirmation"]} if "confirmation" in summary else {})
    for prefix, part in parts.items():
        for name, figures in (*part["arms"].items(), *part["baselines"].items()):
            found |= {f"{prefix}{name} {metric}": (figure(each), each) for metric, each in figures.items()}
        for each in part.get("contrasts", ()):
            name = f"{prefix}{each['arm']} against {each['against']}, {each['metric']} {each['statistic']}"
            found[name] = f"{figure(each)}, {each['verdict']}", each
        for each in part.get("checks", ()):
            found[f"{prefix}{each['arm']} {each['name']}"] = "passed" if each["passed"] else "FAILED", {}
    found |= {f"{subject} {asked}": (answer(each), each) for _, subject, asked, each in answers(summary)}
    if "confirmation" in summary:
        found["reserve"] = summary["confirmation"]["status"], {}
    return found


def results_table(summary: Json) -> list[list[str]]:
    """A header of the metrics, then a row for each arm and each baseline."""
    metrics = list(dict.fromkeys(metric for figures in summary["arms"].values() for metric in figures))
    rows = [["", *metrics]]
    for group, note in (("arms", ""), ("baselines", " (baseline)")):
        for name, figures in summary[group].items():
            rows.append(
                [name + note, *(figure(figures[each]) if each in figures else "" for each in metrics)]
            )
    return rows


def upright(table: list[list[str]]) -> list[list[str]]:
    """With a row for each metric, if they are too many for columns."""
    return list(map(list, zip(*table, strict=True))) if len(table[0]) > max(7, len(table)) else table


def printed(summary: Json) -> dict[str, str]:
    """The text of each criterion, contrast and figure, by its place in the summary, such as `criteria/0`."""
    texts = _claims(summary) | ({"diagnostic": DIAGNOSTIC} if summary.get("diagnostic") else {})
    texts |= {place: answer(found) for place, *_, found in answers(summary)}
    if confirmation := summary.get("confirmation"):
        texts |= {f"confirmation/{place}": text for place, text in _claims(confirmation).items()}
        texts["confirmation/status"] = confirmation["status"]
    for group in ("arms", "baselines"):
        for name, series in summary["groups"][group].items():
            for metric, figures in series.items():
                texts |= {
                    f"groups/{group}/{name}/{metric}/{i}": figure(each) for i, each in enumerate(figures)
                }
    return texts


def printed_overrides(overrides: Iterable[Json]) -> dict[str, str]:
    return {f"overrides/{index}": override(entry) for index, entry in enumerate(overrides)}


def _claims(part: Json) -> dict[str, str]:
    texts = {f"criteria/{index}": criterion(outcome) for index, outcome in enumerate(part["criteria"])}
    texts |= {f"checks/{index}": check(outcome) for index, outcome in enumerate(part.get("checks", ()))}
    texts |= {f"agreements/{index}": agreement(each) for index, each in enumerate(part.get("agreements", ()))}
    for index, outcome in enumerate(part.get("contrasts", ())):
        texts |= {
            f"contrasts/{index}": contrast(outcome, is_open(part)),
            f"contrasts/{index}/resampling": resampling(outcome),
        }
    texts |= {f"footnotes/{index}": note for index, note in enumerate(footnotes(part))}
    for group in ("arms", "baselines"):
        for name, figures in part[group].items():
            texts |= {f"{group}/{name}/{metric}": figure(each) for metric, each in figures.items()}
    return texts
