import base64
import json
import re
from xml.etree import ElementTree

from msgspec import convert

from foldseal.format.job_id import JobId
from foldseal.format.records import Admission, FitRecord
from foldseal.format.summary import Summary
from foldseal.report.findings import Findings
from foldseal.report.page import render
from foldseal.report.page_settings import ChartEntry, Page
from foldseal.statistics.estimates import Estimate

HOSTILE = r"<script>$\bad{$</script>{{ 7*7 }}"


def pictures(page):
    sources = re.findall(r'<img alt="([^"]*)" src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [(title, ElementTree.fromstring(base64.b64decode(svg))) for title, svg in sources]


def test_the_page_has_the_results_and_the_curves_and_fetches_nothing(finished_lakes):
    page = (finished_lakes.results / "report.html").read_text()
    assert f"{finished_lakes.summary['baselines']['optimum']['goal']['value']:.3f}</span> <small>[" in page
    titles = {title for title, _ in pictures(page)}
    assert titles == {
        "Risk curves",
        "The goal of each fold",
        "The stages, and what each reads from",
        "Exact and live: goal",
        "Exact and live: unsafe",
        "Learning curves of main",
    }
    assert "<code>success_rate</code>" in page
    assert "http" not in re.sub(r'base64,[^"]*|http-equiv', "", page)


def test_users_text_stays_text(finished_lakes):
    summary = json.loads(json.dumps(finished_lakes.summary).replace('"map-00"', json.dumps(HOSTILE)))
    history = json.loads((finished_lakes.results / "fits/main/fold-0/seed-0/history.json").read_text())
    estimates = [
        Estimate(name, HOSTILE, by=("seed", "unit"), label=HOSTILE)
        for name in (*summary["arms"]["main"], "live_goal")
    ]
    page = render(
        Findings(
            Page(HOSTILE, HOSTILE, folds=2, charts=[ChartEntry(HOSTILE, ("live_goal",), HOSTILE, HOSTILE)]),
            convert(summary, Summary),
            estimates,
            Admission(4, 4, shared=[HOSTILE], duplicates=[(HOSTILE, "b")]),
            proofs={},
            histories={JobId("train", "fold-0", "main", 0): convert(history, FitRecord)},
        )
    )
    assert "<script" not in page
    assert r"<th>&lt;script&gt;$\bad{$&lt;/script&gt;{{ 7*7 }}</th>" in page
    assert not [node for _, svg in pictures(page) for node in svg.iter() if node.tag.endswith("script")]
