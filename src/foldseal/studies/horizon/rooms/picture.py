"""Rooms from above, with the views that were chosen in them."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from foldseal.data.dataset import Dataset
from foldseal.format.tables import Columns, select
from foldseal.studies.horizon.rooms.camera import unit
from foldseal.studies.horizon.rooms.world import World

_ROOMS = 3
_BESIDE = ("coverage (baseline)", "one-step-oracle (baseline)", "optimum (baseline)")


def draw(dataset: Dataset, chains: Mapping[str, Columns]) -> Figure:
    """The first chain of each of the first held-out rooms, however it went."""
    arm = "main" if "main" in chains else next(iter(chains))
    subjects = [arm, *(name for name in _BESIDE if name in chains)]
    rooms = sorted(set(chains[arm]["unit"]))[:_ROOMS]
    figure = Figure((7.5, 2.1 * len(rooms)))
    for row, room in zip(figure.subplots(len(rooms), len(subjects), squeeze=False), rooms, strict=True):
        world = World(dataset["rooms"]["seed"][dataset.units.index(room)].tolist())
        item = chains[arm]["item"][chains[arm]["unit"] == room].min()
        for axes, subject in zip(row, subjects, strict=True):
            chain = select(chains[subject], chains[subject]["item"] == item)
            _plan(axes, world, list(dict.fromkeys(chain["pose"].astype(int))))
            axes.set_title(f"{subject.removesuffix(' (baseline)')}: {chain['improvement'][-1]:.0%}", size=9)
        row[0].set_ylabel(room)
    return figure


def _plan(axes: Axes, world: World, path: list[int]) -> None:
    room = world.room
    for boxes, colour in ((room.furniture, "#c9c9c9"), (room.target, "#d55e00")):
        axes.add_collection(
            PolyCollection([*boxes.corners()[:, :4, :2]], facecolor=colour, alpha=0.6, edgecolor=colour)
        )
    cameras = [world.cameras[pose] for pose in path]
    places = np.array([camera.position[:2] for camera in cameras])
    axes.plot(*places.T, color="#0072b2", linewidth=0.7, linestyle=":")
    for step, (camera, place) in enumerate(zip(cameras, places, strict=True)):
        colour = "#0072b2" if step else "#333333"
        axes.plot(*np.array([place, place + 0.55 * unit(camera.axes[2, :2])]).T, color=colour, linewidth=1.2)
        disc = {"boxstyle": "circle,pad=0.15", "facecolor": colour, "linewidth": 0}
        axes.text(place[0], place[1], str(step), color="white", size=6.5, ha="center", va="center", bbox=disc)
    axes.set(xlim=(0, room.size[0]), ylim=(0, room.size[1]), xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set_visible(True)
