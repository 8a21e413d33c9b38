"""One HTML file that needs no network and no script."""

from collections import Counter
from functools import partial

from foldseal.format.evaluations import Cohort
from foldseal.report import PAGE, choices, methods, panels
from foldseal.report.binned_panels import binned_panels, panels_by_class
from foldseal.report.canvas import image
from foldseal.report.claim import claim_of, templates
from foldseal.report.findings import Findings
from foldseal.report.lineage import lineage_graph
from foldseal.statistics.estimates import Estimate


def render(findings: Findings) -> str:
    """The page's HTML. The same findings give the same text."""
    summary, page = findings.summary, findings.page
    reasons = Counter(findings.withheld_fits.get(fit.folder) for fit in findings.histories)

    def estimates_of(cohort: Cohort) -> list[Estimate]:
        return [estimate for estimate in findings.estimates if page.cohorts.get(estimate.table) is cohort]

    return (
        templates()
        .get_template(PAGE)
        .render(
            claim_of(findings),
            image=image,
            estimates={estimate.name: estimate for estimate in findings.estimates},
            methods=methods.paragraph(page, summary, findings.estimate(page.endpoint)),
            contrast_panels=panels.contrasts,
            diagnostics=list(binned_panels(findings)),
            by_class=list(panels_by_class(findings)),
            spread=list(panels.spread(findings)),
            subgroups={label: list(panels.subgroups(findings, label)) for label in page.subgroups},
            answers=list(panels.answers(summary)),
            charts=[(chart, list(panels.charted(findings, chart))) for chart in page.charts],
            reserved_charts=[
                (chart, list(panels.charted(findings, chart, on_reserve=True))) for chart in page.charts
            ],
            reserved_pictures=findings.reserved_pictures,
            in_training=estimates_of(Cohort.TRAINING),
            on_validation=estimates_of(Cohort.VALIDATION),
            choices=choices.tables(page.tuning, findings.tuned) if page.tuning else {},
            learning_curves={arm: panels.learning_curves(findings, arm) for arm in summary.arms},
            lineage=partial(lineage_graph, page.stages) if page.stages else None,
            withheld=sorted((reason, count) for reason, count in reasons.items() if reason),
        )
    )
