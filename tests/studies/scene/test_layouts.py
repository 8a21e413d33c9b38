"""A scene's files as ScanNet, 7-Scenes and Open3D arrange them."""

import contextlib
import multiprocessing
import shutil

import numpy as np
import pytest
from PIL import Image

from foldseal.data.hdf5 import read_dataset
from foldseal.data.sources import sources
from foldseal.errors import InputError
from foldseal.execution import worker
from foldseal.execution.controller import Run
from foldseal.provenance.attempts import last_attempt
from foldseal.studies.scene import rgbd
from foldseal.study.file import load_study
from tests.project import Project
from tests.studies.scene.small import admitted
from tests.studies.scene.test_readers import ICL, MORE, assert_shows_the_room, study_of, write_rgbd

NUMBERS = (8, 9, 10, 11)


def matrices_of(scene):
    """Takes pose.txt away."""
    matrices = np.loadtxt(scene / "pose.txt").reshape(-1, 4, 4)
    (scene / "pose.txt").unlink()
    return matrices


def save_camera(path, intrinsics, side):
    matrix = np.eye(side)
    matrix[[0, 1, 0, 1], [0, 1, 2, 2]] = intrinsics
    path.parent.mkdir(exist_ok=True)
    np.savetxt(path, matrix, fmt="%f")


def save_pgm(path, samples, most=65535, plain=False):
    body = " ".join(map(str, samples.flat)).encode() if plain else samples.astype(">u2").tobytes()
    height, width = samples.shape
    path.write_bytes(f"P{2 if plain else 5}\n# millimetres\n{width} {height}\n{most}\n".encode() + body)


def as_scannet(scene, intrinsics):
    (scene / "pose").mkdir()
    for number, matrix in zip(NUMBERS, matrices_of(scene), strict=True):
        np.savetxt(scene / f"pose/{number}.txt", matrix, fmt="%f")
    save_camera(scene / "intrinsic/intrinsic_depth.txt", intrinsics, 4)


def as_seven_scenes(scene, intrinsics):
    (scene / "seq-01").mkdir()
    for number, matrix in zip(NUMBERS, matrices_of(scene), strict=True):
        stem = f"seq-01/frame-{number:06}"
        np.savetxt(scene / f"{stem}.pose.txt", matrix, fmt="%.7e", delimiter="\t ", newline="\t\r\n")
        for role in ("color", "depth"):
            (scene / f"{role}/{number}.png").rename(scene / f"{stem}.{role}.png")
        shutil.copy(scene / f"{stem}.color.png", scene / f"{stem}.depth.preview.png")
    save_camera(scene / "intrinsics.txt", intrinsics, 3)


def as_open3d_with_netpbm(scene, intrinsics):
    with (scene / "trajectory.log").open("w") as log:
        for index, matrix in enumerate(matrices_of(scene)):
            np.savetxt(log, matrix, fmt="%.8f", header=f"{index} {index} {index + 1}", comments="")
    for number in NUMBERS:
        colour, depth = (scene / f"{role}/{number}.png" for role in ("color", "depth"))
        Image.open(colour).save(colour.with_suffix(".ppm"))
        save_pgm(depth.with_suffix(".pgm"), np.asarray(Image.open(depth)))
        colour.unlink()
        depth.unlink()
    np.savetxt(scene / "intrinsics.txt", [intrinsics])


LAYOUTS = (as_scannet, as_seven_scenes, as_open3d_with_netpbm)


def arranged(folder, *layouts):
    """The source, without intrinsics, and the folder of the first scene."""
    source = write_rgbd(folder, pose=np.ravel)
    intrinsics = source.pop("intrinsics")
    for scene, layout in zip(sorted((folder / "scenes").iterdir()), layouts, strict=True):
        layout(scene, intrinsics)
    return source, folder / "scenes/room-000"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_world_behind_the_fence(tmp_path, layout):
    source, _ = arranged(tmp_path, layout, layout)
    (tmp_path / "scenes/notes/old").mkdir(parents=True)
    (tmp_path / "scenes/notes/old/README").write_text("No scene")
    project = Project.create(tmp_path, study_of(**source))
    with contextlib.chdir(tmp_path):
        run = Run(project.study_file)
        run.begin([])
        admit = next(iter(run.standings))
        job = multiprocessing.get_context("fork").Process(target=worker.main, args=(run.results.root, admit))
        job.start()
        job.join()
        for lock in run._locks:
            lock.close()
        assert not (attempt := last_attempt(run.results, admit)).exit_status, attempt.message
    assert_shows_the_room(read_dataset(next(project.results.glob("dataset/*.h5"))))


def test_each_scene_has_its_own_intrinsics_unless_the_study_gives_them(tmp_path):
    source, scene = arranged(tmp_path, as_scannet, as_scannet)
    fx, fy, cx, cy = np.loadtxt(scene / "intrinsic/intrinsic_depth.txt")[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    other = scene.with_name("room-001")
    for path in other.glob("*/*.png"):
        Image.open(path).crop((8, 0, 64, 48)).save(path)
    np.savetxt(other / "intrinsics.txt", [fx, fy, cx - 8, cy])
    frames = admitted(tmp_path, study_of(**source))[0]["frames"]
    np.testing.assert_allclose(frames["matrix"][[0, 4], 0], [[32 / fx, 0, 0], [28 / fx, 0, 4 / fx]])

    admitted(tmp_path, study_of(**source, intrinsics=[fx, fy, cx, cy], exclude=["room-001"]))
    study = load_study(tmp_path / "study.yaml")
    notes = rgbd.read(sources(study.reading, [scene.parent])[None]).notes
    assert "1 file(s) such as room-000/intrinsic/intrinsic_depth.txt were not read" in notes[1]


def test_the_recordings_of_a_scene_are_one_unit_and_share_no_window(tmp_path):
    source, scene = arranged(tmp_path, as_seven_scenes, as_seven_scenes)
    (scene.with_name("room-001") / "seq-01").rename(scene / "seq-02")
    dataset = admitted(tmp_path, study_of(**source))[0]
    assert (dataset.units, len(dataset["windows"])) == (("room-000",), 2)
    study = study_of(**source, context=1, exclude=[f"room-000/seq-0{n}/frame-000008.depth.png" for n in "12"])
    assert len(admitted(tmp_path, study)[0]["windows"]) == 2


def test_files_that_were_converted_win_over_their_originals(tmp_path):
    source = write_rgbd(tmp_path)
    for name in ("pose/8.txt", "trajectory.log", "depth/8.pgm", "old/depth/8.png", "intrinsics.txt"):
        (path := tmp_path / "scenes/room-000" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("unread")
    assert_shows_the_room(admitted(tmp_path, study_of(**source))[0])


@pytest.mark.parametrize(("most", "plain"), [(65535, False), (10_000, False), (10_000, True)])
def test_a_pgm_keeps_its_samples_whatever_its_maximum(tmp_path, most, plain):
    source = write_rgbd(tmp_path) | MORE
    scene = tmp_path / "scenes/room-000"
    true = rgbd.frames_in(scene, source)[0].depth()
    save_pgm(path := scene / "depth/8.pgm", np.asarray(Image.open(scene / "depth/8.png")), most, plain)
    (scene / "depth/8.png").unlink()
    assert np.array_equal(rgbd.frames_in(scene, source)[0].depth(), true)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="where its header promises 3,072"):
        rgbd.frames_in(scene, source)


def write(name, content):
    return lambda scene: (scene / name).write_bytes(content)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scene: (scene / "pose/9.txt").rename(scene / "pose/12.txt"), "depth/9.png has no pose file"),
        (lambda scene: shutil.rmtree(scene / "pose"), "has no poses. Give it pose.txt"),
        (lambda scene: shutil.rmtree(scene / "intrinsic"), "has no intrinsics"),
        (write("trajectory.log", b""), "both trajectory.log and pose/8.txt"),
        (write("pose/9.txt", b""), "9.txt has 0 poses"),
        (write("pose/9.txt", "0 0 0 0 0 0 1".encode("utf-16")), "9.txt is not UTF-8"),
        (write("intrinsics.txt", b"100 100 63.5 47.5"), "as for images of about 127×95, but .* are 64×48"),
        (write("intrinsics.txt", b"0 50 31.5 23.5"), "intrinsics.txt gives fx = 0"),
        (write("intrinsics.txt", b"1,165 1,165 32 24"), "focal lengths in pixels"),
        (write("depth/8.png", b"P5 1 1 255 x"), "one channel of at least 16 bits"),
    ],
)
def test_a_broken_scene_is_refused_until_it_is_excluded(tmp_path, spoil, message):
    source, scene = arranged(tmp_path, as_scannet, as_scannet)
    spoil(scene)
    with pytest.raises(InputError, match=message):
        admitted(tmp_path, study_of(**source))
    study = study_of(**source, exclude=["room-000", "room-000/8.png"])
    assert admitted(tmp_path, study)[0].units == ("room-001",)


def test_a_near_miss_names_a_tolerance_that_admits_it(tmp_path):
    source = write_rgbd(tmp_path)
    path = tmp_path / "scenes/room-001/depth/9.png"
    Image.fromarray((1.04 * np.asarray(Image.open(path))).astype(np.uint16)).save(path)
    with pytest.raises(InputError, match=r"(?s)frame 9\.png.*raise source\.tolerance to 0\.0[34]") as refusal:
        admitted(tmp_path, study_of(**source))
    admitted(tmp_path, study_of(**source, tolerance=float(str(refusal.value).split()[-3])))
    with pytest.raises(InputError, match="off by a median") as refusal:
        admitted(tmp_path, study_of(**source | {"depth_scale": 5000}))
    assert "near miss" not in str(refusal.value)


def test_a_sensors_frames_are_the_same_with_a_file_for_each_pose(reference, tmp_path):
    original, scene = reference / "hololens", tmp_path / "scenes/lab"
    (scene / "pose").mkdir(parents=True)
    for role in ("color", "depth"):
        (scene / role).symlink_to(original / role)
    matrices = np.loadtxt(original / "pose.txt").reshape(-1, 4, 4)
    for depth, matrix in zip(sorted((original / "depth").iterdir()), matrices, strict=True):
        np.savetxt(scene / f"pose/{depth.stem}.txt", matrix)
    intrinsics = [165.189, 165.161, 89.501, 56.065]
    save_camera(scene / "intrinsics.txt", intrinsics, 3)
    source = ICL | MORE | {"depth_scale": 1000}
    published = rgbd.frames_in(original, source | {"intrinsics": intrinsics})
    for ours, theirs in zip(rgbd.frames_in(scene, source | {"intrinsics": None}), published, strict=True):
        assert np.array_equal(ours.camera.projection, theirs.camera.projection)
