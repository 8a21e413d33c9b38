"""How a figure is written for people: the same in the terminal and in the report.

`verify` holds sealed reports to this text, so a change to the notation needs a new bundle format.
"""

import json

from foldseal.files import Json
from foldseal.statistics.estimates import REDUCERS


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
    return text + (f" ({estimate['unscored']} unscored)" if estimate["unscored"] else "")


def criterion(outcome: Json) -> str:
    """Such as `main regret is at most 0.05: passed, at 0.021`."""
    subject = f"{outcome['arm']} {outcome['metric']}"
    if outcome["on"] != "value":
        subject = f"the {outcome['on']} end of {subject}"
    limits = [(word, outcome[f"at_{word}"]) for word in ("least", "most")]
    claim = " and ".join(f"at {word} {limit:g}" for word, limit in limits if limit is not None)
    verdict = "passed" if outcome["passed"] else "FAILED"
    return f"{subject} is {claim}: {verdict}, at {number(outcome['observed'])}"


def definition(estimate: Json) -> str:
    """Such as `the mean over items of scores.goal`."""
    text = f"{REDUCERS[estimate['reducer']]} of {estimate['table']}.{estimate['column']}"
    text += "".join(f", where {name} is {value!r}" for name, value in estimate["where"].items())
    return text + (f", resampled by {estimate['resample']}" if estimate["resample"] != "unit" else "")


def override(entry: Json) -> str:
    """Such as `fold 3 of main has other options than its arm: epochs: 200`."""
    options = ", ".join(
        f"{name}: {json.dumps(value, sort_keys=True)}" for name, value in sorted(entry["options"].items())
    )
    return f"fold {entry['fold']} of {entry['arm']} has other options than its arm: {options}"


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


def printed(summary: Json) -> dict[str, str]:
    """The text of each criterion and grouped figure, by its place in the summary, such as `criteria/0`."""
    texts = {f"criteria/{index}": criterion(outcome) for index, outcome in enumerate(summary["criteria"])}
    for group in ("arms", "baselines"):
        for name, series in summary["groups"][group].items():
            for metric, figures in series.items():
                texts |= {
                    f"groups/{group}/{name}/{metric}/{i}": figure(each) for i, each in enumerate(figures)
                }
    return texts
