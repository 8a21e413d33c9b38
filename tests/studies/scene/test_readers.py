"""Frames on disk, in each convention, and what admission refuses."""

import shutil
import tracemalloc

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from foldseal.data.dataset import Source
from foldseal.data.hdf5 import read_dataset, write_dataset
from foldseal.data.masks import keep
from foldseal.data.poison import poison
from foldseal.errors import InputError
from foldseal.studies.scene import hypersim, rgbd
from foldseal.studies.scene.cameras import Camera, rigid
from foldseal.studies.scene.collection import as_dataset
from foldseal.studies.scene.frames import Frame
from foldseal.studies.scene.reprojection import reproject
from foldseal.studies.scene.rooms.room import Room
from foldseal.studies.scene.rooms.source import rooms
from foldseal.studies.scene.rooms.walks import walk
from foldseal.testing import assert_read_does_not_leak
from tests.studies.scene.small import SCENES, admitted

SHAPE = (48, 64)
ICL = {
    "intrinsics": [481.2, -480, 319.5, 239.5],
    "depth_scale": 5000,
    "depth": "z",
    "axes": "opencv",
    "poses": "camera_to_world",
}
MORE = {"quaternion": "xyzw", "position_scale": 1}
TRUE = rooms({"scenes": 2, "windows": 1, "context": 3, "stride": 1, "seed": 100, "resolution": SHAPE})


def study_of(**source):
    return SCENES | {
        "source": {"path": "scenes", "resolution": list(SHAPE)} | source,
        "split": {"test": ["room-001"]},
    }


def as_quaternion(pose):
    return [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat()]


def write_rgbd(folder, pose=as_quaternion, planar=True, separator=" ", header=""):
    """One scene twice over would be refused as a copy, so the second is a little deeper."""
    (frames,) = TRUE["room-000"]
    for name, scale in (("room-000", 1), ("room-001", 1.002)):
        for kind in ("color", "depth"):
            (folder / "scenes" / name / kind).mkdir(parents=True)
        for number, frame in zip((8, 9, 10, 11), frames, strict=True):
            depth = frame.depth() * (frame.camera.own_rays(SHAPE)[..., 2] if planar else 1)
            Image.fromarray((1000 * scale * depth).round().astype(np.uint16)).save(
                folder / f"scenes/{name}/depth/{number}.png"
            )
            Image.fromarray(frame.colour()).save(folder / f"scenes/{name}/color/{number}.png")
        lines = [separator.join(map(str, np.ravel(pose(frame.camera.pose)))) for frame in frames]
        (folder / f"scenes/{name}/pose.txt").write_text(header + "\n".join(lines) + "\n\n")
    focal = 32 / frames[0].camera.matrix[0, 0]
    return ICL | {"format": "rgbd", "intrinsics": [focal, focal, 31.5, 23.5], "depth_scale": 1000}


def assert_shows_the_room(dataset, unit="room-000"):
    frames = keep(dataset, {unit})["frames"]
    for row, true in enumerate(TRUE["room-000"][0][index] for index in (0, 1, 3, 2)):
        camera = Camera(frames["matrix"][row], frames["pose"][row])
        np.testing.assert_allclose(
            camera.points(frames.streams["depth"][row]), true.camera.points(true.depth()), atol=5e-3
        )
        assert np.abs(frames.streams["colour"][row] - true.colour().astype(int)).mean() < 4
        assert np.nanmedian(np.sum(frames.streams["normal"][row] * true.normal(), axis=2)) > 0.999


@pytest.mark.parametrize(
    ("written", "declared"),
    [
        ({}, {}),
        ({"separator": ", ", "header": "\ufeffposes\ntx,ty,tz,qx,qy,qz,qw\n# a note\n"}, {}),
        ({"pose": lambda pose: [1.5e9, *as_quaternion(pose)], "planar": False}, {"depth": "ray"}),
        ({"pose": lambda pose: np.take(as_quaternion(pose), [0, 1, 2, 6, 3, 4, 5])}, {"quaternion": "wxyz"}),
        (
            {"pose": lambda pose: np.linalg.inv(pose * [1, -1, -1, 1])},
            {"axes": "opengl", "poses": "world_to_camera"},
        ),
        ({"pose": lambda pose: pose[:3] * [1, 1, 1, 100], "separator": ";"}, {"position_scale": 100}),
    ],
)
def test_each_declared_convention_gives_the_same_world(tmp_path, written, declared):
    assert_shows_the_room(admitted(tmp_path, study_of(**write_rgbd(tmp_path, **written) | declared))[0])


@pytest.mark.parametrize(
    "wrong",
    [
        {"axes": "opengl"},
        {"poses": "world_to_camera"},
        {"quaternion": "wxyz"},
        {"depth_scale": 5000},
        {"depth_scale": 1},
        {"position_scale": 1000},
        {"position_scale": 0.001},
    ],
    ids=str,
)
def test_a_wrong_convention_is_refused(tmp_path, wrong):
    with pytest.raises(InputError, match=r"off by a median of [\d,]+ mm|see no surface"):
        admitted(tmp_path, study_of(**write_rgbd(tmp_path) | wrong))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda scene: (scene / "color/9.png").unlink(), "3 colour images, 4 depth images and 4 poses"),
        (
            lambda scene: (scene / "color/9.png").rename(scene / "color/12.png"),
            '"12" is the name of a colour or a depth',
        ),
        (lambda scene: (scene / "depth/9.png").write_text("no image"), "9.png cannot be read"),
        (
            lambda scene: shutil.copy(scene / "color/9.png", scene / "depth/9.png"),
            "one channel of at least 16 bits",
        ),
        (lambda scene: (scene / "pose.txt").write_text("1 2 3\n"), "line 1, is no pose: it has 3 numbers"),
        (
            lambda scene: shutil.copy(scene / "depth/8.png", scene / "depth/11.png"),
            "the frame 11.png does not agree",
        ),
    ],
)
def test_a_broken_folder_is_refused_with_its_cause(tmp_path, spoil, message):
    source = write_rgbd(tmp_path)
    spoil(tmp_path / "scenes/room-001")
    with pytest.raises(InputError, match=message):
        admitted(tmp_path, study_of(**source))


def test_a_video_is_held_to_its_distant_frames_and_lost_ones_are_counted():
    room = Room.drawn(rng := np.random.default_rng(100))
    start, end = (camera.pose for camera in walk(room, rng, 2, SHAPE))
    cameras = [
        Camera(np.diag([0.6, 0.45, 1]), rigid(start[:3, :3], place))
        for place in np.linspace(start[:3, 3], end[:3, 3], 80)
    ]

    def admit(scale, exclude=()):
        frames = []
        for index, camera in enumerate(cameras):
            depth = room.cast(camera.position, camera.rays(SHAPE))[0] * (np.nan if index == 2 else 1)
            pose = camera.pose * [1, 1, 1, np.nan if index == 79 else 1]
            frames.append(
                Frame(
                    str(index),
                    Camera(camera.matrix, rigid(pose[:3, :3], scale * pose[:3, 3])),
                    None,
                    depth.copy,
                )
            )
        settings = {
            "resolution": SHAPE,
            "context": 3,
            "stride": 1,
            "windows": None,
            "tolerance": 0.025,
            "exclude": exclude,
        }
        return as_dataset({"walk": [frames]}, Source(None, settings))

    assert "1 frames without a finite pose, and 1 windows whose target has no depth" in admit(1).notes[0]
    assert "and 0 windows" in admit(1, ["walk/2"]).notes[0]
    with pytest.raises(InputError, match="further apart do not agree"):
        admit(1e-3)


def test_reading_does_not_leak(tmp_path):
    admitted(tmp_path, study_of(**write_rgbd(tmp_path)))

    def blacken(source, held, scratch):
        root = shutil.copytree(source.path, scratch / "scenes")
        for path in (path for scene in held for path in root.glob(f"{scene}/color/*")):
            Image.new("RGB", SHAPE[::-1]).save(path)
        return type(source)(**vars(source) | {"path": root})

    assert_read_does_not_leak(tmp_path / "study.yaml", blacken)


def test_hypersims_layout_is_read_with_absent_frames_and_asset_units(tmp_path):
    def store(name, array):
        (scene / name).parent.mkdir(parents=True, exist_ok=True)
        with h5py.File(scene / name, "w") as file:
            file["dataset"] = array

    (frames,), scene, numbers = TRUE["room-000"], tmp_path / "scenes/ai_001_002", [0, 2, 3, 7]
    poses = np.zeros((8, 4, 4))
    poses[numbers] = [frame.camera.pose for frame in frames]
    store("_detail/cam_01/camera_keyframe_positions.hdf5", poses[:, :3, 3] / 0.0254)
    store("_detail/cam_01/camera_keyframe_orientations.hdf5", poses[:, :3, :3] * [1, -1, -1])
    (scene / "_detail/metadata_scene.csv").write_text(
        "parameter_name,parameter_value\nmeters_per_asset_unit,0.0254\n"
    )
    (scene / "images/scene_cam_01_final_preview").mkdir(parents=True)
    for number, frame in zip(numbers, frames, strict=True):
        stem = f"images/scene_cam_01_geometry_hdf5/frame.{number:04}"
        store(f"{stem}.depth_meters.hdf5", frame.depth().astype("f2"))
        store(f"{stem}.normal_world.hdf5", (frame.normal() @ frame.camera.rotation.T).astype("f2"))
        Image.fromarray(frame.colour()).save(
            scene / f"images/scene_cam_01_final_preview/frame.{number:04}.tonemap.jpg",
            quality=98,
            subsampling=0,
        )
    names = ",".join(f"M_cam_from_uv_{row}{column}" for row, column in np.ndindex(3, 3))
    matrix = ",".join(map(str, (frames[0].camera.matrix * [1, 1, -1]).ravel()))
    (scene.parent / hypersim.CAMERAS).write_text(f"scene_name,{names}\nai_001_002,{matrix}\n")
    assert_shows_the_room(admitted(tmp_path, study_of(format="hypersim"))[0], "ai_001_002")

    for path, old, new, message in [
        (
            scene / "_detail/metadata_scene.csv",
            "0.0254",
            "",
            'ai_001_002.*row 2.* holds "", which is no number',
        ),
        (scene / "_detail/metadata_scene.csv", "0.0254", "0", "is 0. Give the metres"),
        (
            scene.parent / hypersim.CAMERAS,
            "\nai",
            f"\nai_001_002,{matrix}\nai",
            'row 3.* repeats "ai_001_002"',
        ),
    ]:
        path.write_text((whole := path.read_text()).replace(old, new))
        with pytest.raises(InputError, match=message):
            hypersim.scenes_in(scene.parent)
        assert hypersim.scenes_in(scene.parent, ["ai_001_002"]) == {"ai_001_002": []}
        path.write_text(whole)


def test_a_tilt_shifted_hypersim_frame_has_its_floor_at_zero(reference):
    ((frame,),) = hypersim.scenes_in(reference / "rgbd/hypersim")["ai_037_002"]
    heights = frame.camera.points(frame.depth())[..., 2]
    assert np.mean(np.abs(heights) < 0.01) == pytest.approx(0.194, abs=0.001)


@pytest.mark.parametrize(("fy", "least", "most"), [(-480, 3.5, 33), (480, 100, 600)])
def test_icl_nuim_reprojects_as_its_readme_says(reference, tmp_path, fy, least, most):
    source = ICL | {"intrinsics": [481.2, fy, 319.5, 239.5]}
    first, *others = rgbd.frames_in(reference / "rgbd/icl-nuim-livingroom", source | MORE)
    pairs = (
        reproject(frame.camera.points(frame.depth()).reshape(-1, 3), first.camera, first.depth())
        for frame in others
    )
    errors = [1000 * np.median(np.abs(distance - seen)) for distance, seen in pairs]
    assert [min(errors), max(errors)] == pytest.approx([least, most], rel=0.25)

    study = study_of(format="rgbd", path=str(reference / "rgbd"), context=4, **source)
    if fy > 0:
        with pytest.raises(InputError, match=r"off by a median of \d+ mm"):
            admitted(tmp_path, study)
    else:
        assert len(admitted(tmp_path, study)[0]["frames"]) == 5


def test_memory_does_not_grow_with_the_scenes(tmp_path):
    peaks = []
    for scenes in (2, 8):
        tracemalloc.start()
        source = SCENES["source"] | {"scenes": scenes, "windows": 1, "resolution": [96, 128]}
        write_dataset(tmp_path / f"{scenes}.h5", admitted(tmp_path, SCENES | {"source": source})[0])
        stored = read_dataset(tmp_path / f"{scenes}.h5")
        write_dataset(tmp_path / "view.h5", keep(poison(stored, stored.units[:1])[0], stored.units[1:]))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 0.1 * (
        (tmp_path / "8.h5").stat().st_size - (tmp_path / "2.h5").stat().st_size
    )


def test_a_held_stream_is_poisoned_and_no_other(tmp_path):
    dataset = admitted(tmp_path)[0]
    clean, ruined = (view["frames"].streams["depth"] for view in (dataset, poison(dataset, ["room-001"])[0]))
    assert [not np.any(one == other) for one, other in zip(clean, ruined, strict=True)] == (
        dataset["frames"].unit == 1
    ).tolist()
