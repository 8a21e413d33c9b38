"""Which files of a folder of RGB-D scenes make up each frame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldseal.errors import InputError

_SUFFIXES = {"color": (".png", ".jpg", ".jpeg", ".ppm"), "depth": (".png", ".npy", ".pgm"), "pose": (".txt",)}
_NETPBM = (".ppm", ".pgm")
_NUMBER = r"([0-9]+(?:\.[0-9]+)?)"
_INTRINSICS = ("intrinsics.txt", "intrinsic/intrinsic_depth.txt")


@dataclass(frozen=True)
class Recording:
    """The files of one pass of a camera, in the order of the numbers in their names."""

    folder: Path
    colours: Sequence[Path]
    depths: Sequence[Path]
    trajectory: Path | None
    """One file with all the poses."""
    poses: Sequence[Path]
    """Or else a file for each frame."""

    @classmethod
    def at(cls, folder: Path) -> "Recording":
        colours, depths, poses = (_files(folder, role) for role in _SUFFIXES)
        if (trajectory := folder / "pose.txt").is_file():  # it may have been made from the others
            return cls(folder, colours, depths, trajectory, ())
        logged = (log := folder / "trajectory.log").is_file()
        if logged and poses:
            raise InputError(
                f"{folder} has both trajectory.log and {poses[0].relative_to(folder)}. Keep one of them."
            )
        if not (logged or poses):
            raise InputError(
                f"{folder} has no poses. Give it pose.txt or trajectory.log, or a file for each frame, as "
                "pose/NAME.txt or NAME.pose.txt."
            )
        return cls(folder, colours, depths, log if logged else None, poses)

    def require_whole_frames(self, poses: int) -> None:
        """Files whose names have nothing in common, as times may not, go together by their order alone."""
        colours, depths = ({_name(path): path for path in paths} for paths in (self.colours, self.depths))
        posed, numbered = ({_numbers(path): path for path in paths} for paths in (self.poses, self.depths))
        odd = ""
        if colours.keys() & depths.keys() and (names := colours.keys() ^ depths.keys()):
            odd = f' "{min(names)}" is the name of a colour or a depth image, but not of both.'
        elif posed.keys() & numbered.keys() and (numbers := posed.keys() ^ numbered.keys()):
            lacks = "depth image" if min(numbers) in posed else "pose file"
            odd = f" {(posed | numbered)[min(numbers)].relative_to(self.folder)} has no {lacks}."
        if odd or not len(self.colours) == len(self.depths) == poses > 0:
            where = f" in {self.trajectory.name}" if self.trajectory else ""
            raise InputError(
                f"{self.folder} has {len(self.colours)} colour images, {len(self.depths)} depth images and "
                f"{poses} poses{where}.{odd} Give each frame all three. Colour is PNG, JPEG or PPM, and "
                "depth is PNG, PGM or .npy."
            )


def recordings_in(scene: Path) -> list[Path]:
    """The scene's own folder if it has images, or else those of its folders that have."""
    return [scene] if _has_images(scene) else sorted(filter(_has_images, scene.glob("[!.]*")))


def intrinsics_files(recording: Path, scene: Path) -> list[Path]:
    """A recording's own, or else its scene's."""
    own, shared = (
        [folder / name for name in _INTRINSICS if (folder / name).is_file()] for folder in (recording, scene)
    )
    return own or shared


def _has_images(folder: Path) -> bool:
    patterns = ("color/[!.]*", "depth/[!.]*", "[!.]*.color.*", "[!.]*.depth.*")
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _files(folder: Path, role: str) -> list[Path]:
    """`role/NAME.png`, or else `NAME.role.png`. A PGM or PPM gives way to a conversion beside it."""
    apart, together = (
        [path for path in paths if path.suffix.lower() in _SUFFIXES[role]]
        for paths in (
            folder.glob(f"{role}/[!.]*"),
            (path for path in folder.glob(f"[!.]*.{role}.*") if path.stem.endswith(f".{role}")),
        )
    )
    found = apart or together
    converted = {path.stem for path in found if path.suffix.lower() not in _NETPBM}
    return sorted(
        (path for path in found if path.suffix.lower() not in _NETPBM or path.stem not in converted),
        key=_order,
    )


def _name(path: Path) -> str:
    return re.sub(r"\.(color|depth)$", "", path.stem)


def _numbers(path: Path) -> tuple[float, ...]:
    return tuple(map(float, re.findall(_NUMBER, path.stem)))


def _order(path: Path) -> tuple[list[float | str], str]:
    pieces = re.split(_NUMBER, _name(path))
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)], path.name
