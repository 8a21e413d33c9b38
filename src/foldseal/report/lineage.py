"""The study's stages and what each reads, as a picture."""

from collections.abc import Mapping
from graphlib import TopologicalSorter

from matplotlib.figure import Figure as Drawing

from foldseal.report.canvas import canvas, finish
from foldseal.report.page_settings import StageBox


def lineage_graph(stages: Mapping[str, StageBox]) -> Drawing:
    reads = {stage: sorted(set(stages[stage].reads) - {stage}) for stage in sorted(stages)}
    depth: dict[str, int] = {}
    ancestors: dict[str, set[str]] = {}
    for stage in TopologicalSorter(reads).static_order():
        depth[stage] = 1 + max((depth[parent] for parent in reads[stage]), default=-1)
        ancestors[stage] = set(reads[stage]).union(*(ancestors[parent] for parent in reads[stage]))
    places: dict[str, tuple[int, int]] = {}
    # The longest path runs along the top. `prove` goes below it, so that its long arrow crosses no box.
    for stage in sorted(depth, key=lambda stage: (stage != "score", stage == "prove", stage)):
        places[stage] = depth[stage], -sum(x == depth[stage] for x, _ in places.values())
    if "prove" in places:
        places["prove"] = depth["prove"], min(y for stage, (_, y) in places.items() if stage != "prove") - 1

    rows = 1 - min(y for _, y in places.values())
    axes = canvas(height=0.3 + 0.6 * rows)
    style = {"boxstyle": "round,pad=0.35", "facecolor": "#eef5fa", "edgecolor": "#0072b2"}
    boxes = {
        stage: axes.text(
            *place, _caption(stage, stages[stage].jobs), ha="center", va="center", size=7.5, bbox=style
        )
        for stage, place in places.items()
    }
    for stage, parents in reads.items():
        for parent in parents:
            if not any(parent in ancestors[other] for other in parents):  # or a longer path shows it
                arrow = {"arrowstyle": "->", "color": "#555", "shrinkA": 0, "shrinkB": 0}
                arrow |= {
                    "patchA": boxes[parent].get_bbox_patch(),
                    "patchB": boxes[stage].get_bbox_patch(),
                }
                if parent == "prove":
                    arrow["connectionstyle"] = "angle,angleA=0,angleB=90,rad=6"
                axes.annotate("", places[stage], places[parent], arrowprops=arrow, zorder=4)
    axes.set(xlim=(-0.5, max(depth.values()) + 0.5), ylim=(0.5 - rows, 0.5))
    axes.set_axis_off()
    return finish(axes, "", "")


def _caption(stage: str, jobs: int) -> str:
    return f"{stage}\n{jobs:,} {'jobs' if jobs > 1 else 'job'}"
