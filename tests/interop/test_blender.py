"""Blender loads shots with examples/blender/load_shot.py, puts everything where OpenUSD does, and renders it."""

import csv
import functools
import json
import os
import pickle
import shutil
import subprocess
import unittest
from pathlib import Path

import common
import numpy as np
import pyopenvdb
import surface_scene as ball

HERE = Path(__file__).parent
SCRIPT = common.ROOT / "examples/blender/load_shot.py"
EXTINCTION = 20  # m^2/kg
ORIGIN = np.array([300, -200, 7])  # m, of the dunes
DUNES = """#usda 1.0
(
    upAxis = "Z"
    metersPerUnit = 0.01
    startTimeCode = 1001
    endTimeCode = 1090
    timeCodesPerSecond = 30
    framesPerSecond = 30
)
def Xform "World" {{
    double3 xformOp:translate = (30000, -20000, 700)
    double3 xformOp:rotateXYZ = (90, 0, 0)
    double3 xformOp:scale = (100, 100, 100)
    uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateXYZ", "xformOp:scale"]
    def "Car" (references = @{car}@ (offset = 1000)) {{}}
    def Mesh "dunes" {{
        point3f[] points = {points}
        int[] faceVertexCounts = {sizes}
        int[] faceVertexIndices = {corners}
    }}
    def Mesh "flag" {{
        point3f[] points.timeSamples = {{
            1001: [(3, 0, 0), (3, 1, 0), (4, 1, 0)],
            1031: [(3, 0, 0), (3, 1, 0), (4, 1, 2)],
        }}
        int[] faceVertexCounts = [3]
        int[] faceVertexIndices = [0, 1, 2]
    }}
}}
"""
CUBE = """#usda 1.0
(upAxis = "Y"; metersPerUnit = {unit}; startTimeCode = 1; endTimeCode = 1; timeCodesPerSecond = 30; defaultPrim = "fx")
def Xform "fx" {{
    def Material "smoke" {{ float inputs:extinction = {unit} }}
    def Volume "cube" {{
        rel material:binding = </fx/smoke>
        rel field:density = </fx/cube/density>
        def OpenVDBAsset "density" {{ asset filePath = @./cube.vdb@ }}
    }}
}}
"""


def dune_height(x, y):
    """In metres from ORIGIN: ridges that the tiles' own patches are too coarse to follow."""
    return 0.02 * np.abs((np.asarray(x) - np.asarray(y)) % 1 - 0.5) - 0.01


def write_dunes(path):
    side = 81
    x, z = (np.indices((side, side)).reshape(2, -1) - 20) / 2
    points = [tuple(point) for point in np.column_stack([x, dune_height(x, -z), z]).round(4).tolist()]
    cells = [i * side + j for i in range(side - 1) for j in range(side - 1)]
    corners = [cell + step for cell in cells for step in (0, 1, side, 1, side + 1, side)]
    car = common.ROOT / "examples/shots/car.usda"
    path.write_text(DUNES.format(car=car, points=points, sizes=[3] * (len(corners) // 3), corners=corners))
    return path


def write_cube(folder, unit):
    """A metre of smoke, with an extinction of 1/m, that moves along x at 24 m/s."""
    density, velocity = pyopenvdb.FloatGrid(), pyopenvdb.Vec3SGrid()
    density.fill((-20,) * 3, (19,) * 3, 1.0)
    velocity.fill((-40,) * 3, (39,) * 3, (24 / unit, 0, 0))
    for grid, name in ((density, "density"), (velocity, "vel")):
        grid.name, grid.transform = name, pyopenvdb.createLinearTransform(0.025 / unit)
    pyopenvdb.write(str(folder / "cube.vdb"), [density, velocity])
    (folder / "shot.usda").write_text(CUBE.format(unit=unit))
    return folder


def run_shot(name, frames, *keys):
    folder = common.lasting_scratch() / f"blender-{name}"
    settings = [word for key in ("preview.enabled=no", *keys) for word in ("--set", key)]
    common.fx("run", f"examples/shots/{name}.ini", "-o", folder, "--frames", frames, *settings)
    return folder


@functools.cache
def balls():
    """From fx surface, in centimetres with y up at 25 frames a second. The first frame is empty, and -1 is missing."""
    folder = common.lasting_scratch() / "blender 'balls\" \\ é"
    folder.mkdir()
    for frame in (-3, -2, 0, 1):
        ball.write_ball(folder / f"in.{frame:04}.ply", frame, empty=frame == -3)
    common.fx(
        "surface",
        folder / "in.####.ply",
        "-o",
        folder / "a@b.usda",
        "--metres-per-unit",
        0.01,
        "--frame-rate",
        25,
    )
    return folder / "a@b.usda"


def blender(*words, **variables):
    command = ["blender", "-b", "--factory-startup", *map(str, words)]
    environment = os.environ | variables
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, env=environment)


def probe(shot, *options, **job):
    path = common.lasting_scratch() / "probe.json"
    path.write_text(json.dumps(job, default=int))
    scripts = "-P", SCRIPT, "--python-exit-code", 1, "-P", HERE / "blender_shot.py"
    done = blender(*scripts, "--", shot, *options, FX_PROBE=str(path))
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return pickle.loads(path.with_suffix(".pickle").read_bytes()) | {"notes": done.stderr}


def usd_places(folder, *times):
    """pxr is in the Python that is beside usdchecker."""
    python = Path(shutil.which("usdchecker")).with_name("python3")
    places = json.loads(common.run(python, HERE / "usd_places.py", folder / "shot.usda", *times))
    return dict(zip(times, places, strict=True))


def changed(a, b):
    """The number of pixels that clearly differ."""
    return int(np.count_nonzero(np.abs(a - b).max(axis=-1) > 0.03))


def centroid(picture):
    return (np.indices(picture.shape) * picture).sum(axis=(1, 2)) / picture.sum()


class Case(unittest.TestCase):
    def assert_like_usd(self, found, expected, slack):
        for name, prim in expected.items():
            with self.subTest(name):
                if prim["type"] == "Camera":
                    np.testing.assert_allclose(
                        found[name]["matrix"][:3, 3], prim["points"][0], atol=slack, rtol=0
                    )
                elif prim["type"] == "PointInstancer":
                    self.assert_instances(found[name], prim, slack)
                else:
                    np.testing.assert_allclose(
                        found[name]["points"], np.reshape(prim["points"], (-1, 3)), atol=slack, rtol=0
                    )
                if prim["type"] != "Camera" and prim["points"]:
                    self.assert_attributes(found[name]["attributes"], prim)

    def assert_instances(self, found, prim, slack):
        instances = np.reshape(found["instances"], (-1, 4))
        np.testing.assert_allclose(instances[:, 1:], np.reshape(prim["points"], (-1, 3)), atol=slack, rtol=0)
        if len(set(np.int64(prim["ids"]).astype(np.int32))) == len(instances):
            np.testing.assert_array_equal(instances[:, 0], np.int64(prim["ids"]).astype(np.int32))

    def assert_attributes(self, attributes, prim):
        for name in prim.keys() - {"type", "path", "points", "ids", "widths"}:
            ours = attributes["velocity" if name == "velocities" else name.removeprefix("primvars:")]
            np.testing.assert_allclose(ours, prim[name], rtol=1e-6)
        if "widths" in prim:
            np.testing.assert_allclose(2 * attributes["radius"], prim["widths"], rtol=1e-6)
        if "ids" in prim:
            ids = attributes["id_high"] << 32 | attributes["id"] & 0xFFFFFFFF
            np.testing.assert_array_equal(ids, prim["ids"])


class Dunes(Case):
    """Dust, sand, stones, tread marks and a set; z up, in centimetres, from frame 1001 at 30 a second, 360 m out."""

    EARLY, LATE = 1014, 1026
    KINDS = ("dust", "sand", "stones")

    @classmethod
    def setUpClass(cls):
        source = write_dunes(common.lasting_scratch() / "dunes.usda")
        keys = (
            f"shot.input={source}",
            "ground.parts=dunes",
            "shot.quality=0.35",
            f"preview.extinction={EXTINCTION}",
        )
        cls.folder = run_shot("beach", 26, *keys, "tread.texel_size=0.02", "stones.gain=3")
        cls.expected = usd_places(cls.folder, cls.EARLY, cls.LATE)
        cls.grid = pyopenvdb.read(str(cls.folder / f"dust.{cls.LATE}.vdb"), "density")
        cls.cell = cls.grid.transform.voxelSize()[0] / 100
        cls.low, high = map(np.array, cls.grid.evalActiveVoxelBoundingBox())
        cls.side = int(max(high - cls.low)) + 5
        cls.low -= 2
        middle = np.array(cls.grid.transform.indexToWorld((cls.low + (cls.side - 1) / 2).tolist())) / 100
        cls.top = (*middle[:2], ORIGIN[2] + 20, cls.side * cls.cell)
        wheels = csv.DictReader(common.fx("wheels", source).splitlines())
        cls.contacts = {(int(w["frame"]), w["wheel"]): np.float64([w["x"], w["y"]]) / 100 for w in wheels}
        corner = cls.expected[cls.LATE]["camera"]["points"][1]
        cls.found = probe(cls.folder, frames=[cls.EARLY, cls.LATE], pictures=cls.pictures(), see=[corner])

    @classmethod
    def pictures(cls):
        view = {"frame": cls.LATE, "size": (96, 96), "top": cls.top, "samples": 1}
        pictures = {"camera": {"frame": cls.LATE, "size": (64, 36)}}
        for kind in cls.KINDS:
            pictures[kind] = view | {"only": [kind], "samples": 4}
            pictures[f"blurred {kind}"] = pictures[kind] | {"blur": True}
        pictures["columns"] = view | {"size": (cls.side, cls.side), "only": ["dust"], "samples": 16}
        pictures["all"] = view | {"only": ["dunes*", "tile*", *cls.KINDS]}
        for kind in cls.KINDS:
            pictures[f"no {kind}"] = pictures["all"] | {"hide": [kind]}
        pictures["bare"] = view | {"only": ["dunes*"], "samples": 16}
        pictures["marked"] = pictures["bare"] | {"only": ["dunes*", "tile*"]}
        pictures["marked early"] = pictures["marked"] | {"frame": cls.EARLY}
        return pictures

    def test_range_and_rate(self):
        self.assertEqual((self.found["range"], self.found["rate"]), ((1001, self.LATE), 30))
        self.assertNotIn("fx:", self.found["notes"])

    def test_everything_is_where_usd_has_it(self):
        for frame in (self.EARLY, self.LATE):
            self.assert_like_usd(self.found["frames"][frame], self.expected[frame], 1e-3)
        for name in ("sand", "stones"):
            counts = [len(self.expected[frame][name]["points"]) for frame in (self.EARLY, self.LATE)]
            self.assertGreater(counts[1], counts[0])
        self.assertGreater(len(self.expected[self.LATE]), 8)  # the car's parts too

    def test_recentring_moves_everything_alike(self):
        moved = probe(self.folder, "--recentre", frames=[self.LATE])["frames"][self.LATE]
        things = self.found["frames"][self.LATE]
        shifts = [
            things[name]["matrix"][:3, 3] - moved[name]["matrix"][:3, 3]
            for name in things
            if things[name]["type"] in ("MESH", "VOLUME", "CAMERA")
        ]
        np.testing.assert_allclose(shifts - shifts[0], 0, atol=2e-3)
        np.testing.assert_allclose(shifts[0], ORIGIN, atol=20)

    def test_the_camera_frames_what_usds_does(self):
        np.testing.assert_allclose(self.found["seen"][0][:2], (1, 1), atol=0.01)
        picture = self.found["pictures"]["camera"]
        self.assertGreater(np.count_nonzero(picture[..., 2] > 2 * picture[..., 0] + 0.05), 20)  # the blue car
        self.assertTrue(0.2 < picture[:8, :, 0].mean() < 1.5)  # sunlit sand

    def test_a_deforming_part_of_the_set_has_velocities(self):
        (flag,) = (each for name, each in self.found["frames"][self.EARLY].items() if name.startswith("flag"))
        speeds = np.linalg.norm(flag["attributes"]["velocity"] @ flag["matrix"][:3, :3].T, axis=1)
        np.testing.assert_allclose(sorted(speeds), (0, 0, 2), atol=0.01)

    def test_each_kind_changes_the_picture_and_is_blurred(self):
        pictures = self.found["pictures"]
        for kind in self.KINDS:
            shown = changed(pictures["all"], pictures[f"no {kind}"])
            blurred = changed(pictures[kind][..., 3:], pictures[f"blurred {kind}"][..., 3:])
            print(f"{kind} changes {shown} pixels, and its blur changes the opacity of {blurred}")
            self.assertGreater(shown, 5, kind)
            self.assertGreater(blurred, 5, kind)

    def test_dust_is_as_thick_as_its_density_says(self):
        values = np.zeros((self.side,) * 3, np.float32)
        self.grid.copyToArray(values, ijk=self.low.tolist())
        expected = 1 - np.exp(-EXTINCTION * self.cell * values.sum(axis=2).T)
        opacity = self.found["pictures"]["columns"][..., 3]
        likeness = np.corrcoef(opacity.ravel(), expected.ravel())[0, 1]
        print(
            f"Blender's opacity is {opacity.sum() / expected.sum():.2f} of ours, correlated by {likeness:.3f}"
        )
        self.assertGreater(np.count_nonzero(expected > 0.3), 50)
        self.assertAlmostEqual(opacity.sum() / expected.sum(), 1, delta=0.3)
        self.assertGreater(likeness, 0.85)
        # Cycles in Blender 3.4 draws every volume half a voxel along each axis, those that OpenVDB wrote too.
        np.testing.assert_allclose(centroid(opacity), centroid(expected) + 0.5, rtol=0, atol=1)

    def test_tiles_lie_just_over_the_uneven_ground(self):
        tiles = [each for name, each in self.found["frames"][self.LATE].items() if name.startswith("tile")]
        x, y, z = (np.concatenate([tile["points"] for tile in tiles]) - ORIGIN).T
        dunes = z > z.min() + 0.001  # the rest are on the plane under them
        self.assertGreater(np.ptp(z[dunes]), 0.009)
        np.testing.assert_allclose((z - dune_height(x, y))[dunes], 0.0022, atol=0.0005)

    def test_marks_follow_the_tyres_and_grow(self):
        pictures = self.found["pictures"]

        def change(name, frames, wheels):
            points = [np.mean([self.contacts[frame, wheel] for wheel in wheels], axis=0) for frame in frames]
            x, y = (96 * ((np.array(points) - self.top[:2]) / self.top[3] + 0.5)).astype(int).T
            return np.abs(pictures[name][y, x, 1] / pictures["bare"][y, x, 1] - 1).mean()

        late = range(self.LATE - 4, self.LATE)
        for wheel in ("RL", "RR"):
            self.assertGreater(change("marked", late, [wheel]), 0.1)
        self.assertLess(change("marked", late, ["RL", "RR"]), 0.03)  # between the tracks
        self.assertGreater(changed(pictures["marked"], pictures["marked early"]), 30)


class Mud(Case):
    """A mesh with its attributes, in a pit; y up, in metres."""

    FRAME = 12

    @classmethod
    def setUpClass(cls):
        cls.folder = run_shot("mud", cls.FRAME, "shot.quality=0.3", "pit.passes=0", "output.ply=no")
        cls.expected = usd_places(cls.folder, cls.FRAME)[cls.FRAME]
        points = np.array(cls.expected["mud"]["points"])
        top = (*(points.min(axis=0) + points.max(axis=0))[:2] / 2, 10, 1.2 * np.ptp(points, axis=0).max())
        view = {"frame": cls.FRAME, "size": (48, 48), "top": top}
        pictures = {"mud": view | {"only": ["mud"]}, "laid": view | {"only": ["mud", "plane*", "pit*"]}}
        scrub = [*range(1, cls.FRAME + 1)] * 8
        cls.found = probe(cls.folder, frames=[cls.FRAME], pictures=pictures, scrub=scrub)

    def test_everything_is_where_usd_has_it(self):
        self.assertLessEqual(
            {"velocities", "primvars:rest", "primvars:hardness"}, self.expected["mud"].keys()
        )
        self.assertGreater(len(self.expected["mud_clumps"]["points"]), 10)
        self.assert_like_usd(self.found["frames"][self.FRAME], self.expected, 2e-3)

    def test_the_ground_does_not_hide_it(self):
        alone, laid = self.found["pictures"]["mud"], self.found["pictures"]["laid"]
        is_mud = alone[..., 3] == 1
        ground = np.median(laid[alone[..., 3] == 0, 0])
        self.assertGreater(is_mud.sum(), 300)
        self.assertGreater(np.mean(laid[is_mud, 0] < 0.75 * ground), 0.8)

    def test_scrubbing_takes_no_more_memory(self):
        (blocks, peak), (last_blocks, last_peak) = (
            self.found["scrub"][2 * self.FRAME],
            self.found["scrub"][-1],
        )
        print(
            f"{len(self.found['scrub']) - 2 * self.FRAME} more frames raise the peak by {last_peak - peak} kB"
        )
        self.assertEqual(last_blocks, blocks)
        read = 6 * sum(path.stat().st_size for path in self.folder.glob("mud*.usda")) // 1024
        self.assertLess(last_peak - peak, read / 4)  # the allocator alone wanders by several MB


class Others(Case):
    def test_loose_pieces_move_on_between_frames(self):
        folder = run_shot("derez", 24, "shot.quality=0.3")
        expected, found = usd_places(folder, 24, 23.25), probe(folder, frames=[24, 23.25])
        self.assertGreater(len(expected[24]["derez_loose"]["points"]), 100)
        self.assert_like_usd(found["frames"][24], expected[24], 1e-3)
        self.assert_instances(found["frames"][23.25]["derez_loose"], expected[23.25]["derez_loose"], 1e-3)

    def test_smoke_and_its_blur_are_alike_in_any_units(self):
        view = {"frame": 1, "size": (80, 4), "top": (0, 0, 5, 2), "samples": 32}
        for unit in (1, 0.01):
            found = probe(
                write_cube(common.scratch(self), unit),
                pictures={"sharp": view, "blurred": view | {"blur": True}},
            )
            sharp, blurred = (found["pictures"][name][..., 3].mean(axis=0) for name in ("sharp", "blurred"))
            self.assertAlmostEqual(sharp[30:50].mean(), 1 - np.exp(-1), delta=0.02)
            spreads = [np.cov(0.025 * np.arange(80), aweights=each, ddof=0) for each in (sharp, blurred)]
            smear = np.sqrt(12 * (spreads[1] - spreads[0]))  # variances add
            print(
                f"With a unit of {unit} m, smoke is {sharp[30:50].mean():.3f} opaque and is smeared by {smear:.3f} m"
            )
            self.assertAlmostEqual(smear, 24 * 0.5 / 30, delta=0.06)

    def test_fire_glows_at_a_negative_frame(self):
        keys = "shot.quality=0.25", "shot.start=-8", "shot.end=-1", "sweeten.upscale=1"
        view = {"frame": -2, "size": (24, 32), "only": ["fire*"], "samples": 4}
        found = probe(run_shot("fire", 8, *keys), "--no-lights", frames=[-2], pictures={"fire": view})
        self.assertIn("an offset of 8", found["notes"])
        self.assertNotIn("sun", found["frames"][-2])
        self.assertTrue(found["frames"][-2]["fire_sweetened"]["file"].endswith(".-002.vdb"))
        red, green, blue = found["pictures"]["fire"][..., :3].sum(axis=(0, 1))
        self.assertGreater(found["pictures"]["fire"].max(), 1.5)
        self.assertTrue(red > 1.5 * green > 4 * blue, (red, green, blue))

    def test_clusters_are_shown_in_their_own_frames(self):
        folder = run_shot("race", 12, "shot.quality=0.2", "shot.warm_up=0", "clusters.size=4")
        found = probe(folder, "--no-set", "--no-camera", frames=[1, 12])["frames"]
        self.assertEqual({each["type"] for each in found[1].values()}, {"EMPTY", "VOLUME", "LIGHT"})
        counts = []
        for frame in (1, 12):
            shown = [each["file"] for each in found[frame].values() if "file" in each and not each["hidden"]]
            files = [*folder.glob(f"clusters/*/dust.{frame:04}.vdb"), folder / f"dust_closeup.{frame:04}.vdb"]
            self.assertEqual(sorted(shown), sorted(map(str, files)))
            counts.append(len(shown))
        self.assertGreater(counts[1], counts[0])

    def test_a_surface_is_blurred_as_far_as_it_moves(self):
        x, y, z = 0.01 * ball.centre(0)
        view = {"frame": 10, "size": (160, 8), "top": (x, -z, y + 1, 0.016), "samples": 64}
        pictures = {
            "sharp": view,
            "blurred": view | {"blur": True},
            "framed": {"frame": 10, "size": (32, 18)},
        }
        found = probe(balls(), "--offset", 10, frames=[7, 8, 9, 10], pictures=pictures)
        self.assertEqual((found["range"], found["rate"]), ((7, 11), 25))
        meshes = [found["frames"][frame]["surface"] for frame in (7, 8, 9, 10)]
        self.assertEqual(meshes[0]["faces"], 0)
        np.testing.assert_array_equal(meshes[1]["points"], meshes[2]["points"])  # held over the gap
        np.testing.assert_allclose(meshes[3]["points"].mean(axis=0), (x, -z, y), atol=1e-4)
        self.assertGreater(np.ptp(meshes[3]["attributes"]["heat"]), 0.8)
        opacity = found["pictures"]["blurred"][4, :, 3]
        smear = 6 * np.sum(opacity * (1 - opacity)) / 2 * 1e-4  # m: the width of each of its two ramps
        self.assertAlmostEqual(smear / (0.01 * ball.SPEED * 0.5 / 25), 1, delta=0.2)
        self.assertTrue(20 < found["pictures"]["framed"][..., 3].sum() < 300)


class Commands(unittest.TestCase):
    def test_a_saved_scene_still_animates_and_fails_without_its_caches(self):
        folder = common.scratch(self)
        copy = shutil.copytree(balls().parent, folder / balls().parent.name) / balls().name
        options = "--offset", 10, "--size", 32, "--samples", 2, "--save", folder / "a.blend"
        done = blender("-P", SCRIPT, "--", copy, *options, "--render", "8-11", "-o", folder / "first.##.png")
        self.assertEqual(done.returncode, 0, done.stderr)
        again = "-y", folder / "a.blend", "-o", folder / "again.##.png", "-s", 8, "-a"
        self.assertEqual(blender(*again).returncode, 0)

        def pixels(name):
            return common.run("oiiotool", "--hash", "--info", "-v", folder / f"{name}.png").split("SHA-1:")[
                1
            ][:41]

        for frame in ("08", "11"):
            self.assertEqual(pixels(f"first.{frame}"), pixels(f"again.{frame}"))
        self.assertNotEqual(pixels("again.08"), pixels("again.11"))
        (copy.parent / "a@b.0000.usda").unlink()
        done = blender(*again)
        self.assertEqual(done.returncode, 1)
        self.assertIn("a@b.0000.usda: No such file", done.stderr)

    def test_the_menu_adds_to_a_scene_and_names_what_it_leaves_out(self):
        odd, cut = balls().with_name("odd.usda"), balls().with_name("cut.usda")
        odd.write_text(balls().read_text() + 'def BasisCurves "hair" {}\n', newline="\r\n")
        cut.write_text(balls().read_text() + 'def Mesh "torn" { point3f[] points = [(0, 0, x)] }\n')
        script = f"""import bpy
try:
    bpy.ops.import_scene.fx_shot(filepath={str(cut)!r})
except RuntimeError:
    print("after the fault:", sorted(bpy.data.objects.keys()), bpy.context.scene.frame_end)
bpy.ops.import_scene.fx_shot(filepath={str(odd)!r}, with_lights=False, with_camera=False)
print("then:", sorted(bpy.data.objects.keys()), bpy.context.scene.camera.name)"""
        done = blender("-P", SCRIPT, "--python-expr", script)
        self.assertIn("after the fault: ['Camera', 'Cube', 'Light'] 250", done.stdout)
        self.assertIn("then: ['Camera', 'Cube', 'Light', 'odd', 'surface'] Camera", done.stdout)
        self.assertIn("/hair is not loaded: it is a BasisCurves", done.stdout)

    def test_faults_are_named(self):
        short = balls().with_name("short.usda")
        short.write_text(balls().read_text()[:400])
        torn = write_cube(common.scratch(self), 1)
        os.truncate(torn / "cube.vdb", 1000)
        for words, status, message in (
            ([torn], 1, "cube.vdb is cut short"),
            ([common.scratch(self)], 1, "has no shot.usda"),
            ([short], 1, "short.usda:"),
            ([balls(), "--render", 9], 1, "frame 9 is not in the shot, which runs from -3 to 1"),
            ([balls(), "--size", "big"], 2, '"big" is not WIDTH'),
        ):
            done = blender("-P", SCRIPT, "--", *words)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(message, done.stderr)
            self.assertNotIn("Traceback", done.stderr)
