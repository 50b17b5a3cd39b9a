"""OpenUSD reads the shots and meshes that we write, and the example car."""

import math
import unittest
from pathlib import Path

import common
import notch
import numpy as np
import scene
from pxr import Usd, UsdGeom, UsdVol

CAR = common.ROOT / "examples/shots/car.usda"
MATRIX = scene.Z_UP_CENTIMETRES_FAR
FRAMES = (-1, 0, 1)


def world(prim, frame):
    """The prim's transform, in the layout of scene.py."""
    return np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(frame)).T[:3]


def turn(axis, angle):
    """The matrix of a turn about x (0) or y (1)."""
    across = np.cross(np.eye(3), np.eye(3)[axis])
    return np.eye(3) + math.sin(angle) * across + (1 - math.cos(angle)) * across @ across


def check_instances(stage, matrix, frame, later):
    """Compares the corners of the clumps, `later` frames after a frame, with those that driver.c describes."""
    instancer = UsdGeom.PointInstancer(stage.GetPrimAtPath("/fx/clumps"))
    prototypes = [UsdGeom.Mesh.Get(stage, path) for path in instancer.GetPrototypesRel().GetTargets()]
    transforms = instancer.ComputeInstanceTransformsAtTime(frame + later, frame)
    np.testing.assert_equal(list(instancer.GetIdsAttr().Get(frame)), 10 + np.arange(2 * frame + 2))
    np.testing.assert_equal(len(transforms), 2 * frame + 2)
    seconds, metre = later / 25, np.linalg.norm(matrix[:, 0])
    for i, kind in enumerate(instancer.GetProtoIndicesAttr().Get(frame)):
        local = np.array([(v % 3 == 1, v % 3 == 2, v - v % 3) for v in range(3 + 3 * (i % 2))])
        ours = (local * (0.5, 1, 2)) @ (turn(0, 10 * seconds) @ turn(1, i + 1)).T
        ours += np.array([i, 2, frame]) + seconds * np.array([1, 2, 3])
        points = np.array(prototypes[kind].GetPointsAttr().Get(), float)
        theirs = scene.to_file(world(instancer, frame), scene.to_file(np.array(transforms[i]).T[:3], points))
        np.testing.assert_allclose(theirs, scene.to_file(matrix, ours), rtol=0, atol=0.015 * metre)


class Shot(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "shot"
        cls.folder.mkdir()
        common.driver("usd", cls.folder, 2, 0.01, scene.argument(MATRIX))
        cls.stage = Usd.Stage.Open(str(cls.folder / "shot.usda"))

    def test_usdchecker_passes(self):
        for name in ("shot.usda", "mud.-001.usda", "mud.0001.usda", "clumps.-001.usda", "clumps.0001.usda"):
            common.run(common.tool("usdchecker"), self.folder / name)

    def test_stage(self):
        self.assertEqual(UsdGeom.GetStageUpAxis(self.stage), "Z")
        self.assertEqual(UsdGeom.GetStageMetersPerUnit(self.stage), 0.01)
        self.assertEqual((self.stage.GetStartTimeCode(), self.stage.GetEndTimeCode()), (-1, 1))
        self.assertEqual(self.stage.GetTimeCodesPerSecond(), 25)

    def test_volume(self):
        volume = UsdVol.Volume(self.stage.GetPrimAtPath("/fx/_1_dust"))
        fields = [UsdVol.OpenVDBAsset(self.stage.GetPrimAtPath(p)) for p in volume.GetFieldPaths().values()]
        self.assertEqual({field.GetFieldNameAttr().Get() for field in fields}, {"density", "vel", 'a "b"\n'})
        for frame in FRAMES:
            for field in fields:
                found = Path(field.GetFilePathAttr().Get(frame).resolvedPath)
                self.assertEqual(found, self.folder / f'dust @@@ "1".{frame:04}.vdb')
            reach = 100 * (2.5 + 3 * scene.CELL)  # of the ball's band
            box = [MATRIX[:, 3] - reach, MATRIX[:, 3] + reach]
            np.testing.assert_allclose(volume.GetExtentAttr().Get(frame), box, rtol=0, atol=0.1)

    def test_camera(self):
        camera = UsdGeom.Camera(self.stage.GetPrimAtPath("/fx/camera"))
        for index, frame in enumerate(FRAMES):
            lens = camera.GetCamera(frame)
            self.assertAlmostEqual(math.radians(lens.horizontalFieldOfView), 0.5 + 0.25 * index, 5)
            self.assertAlmostEqual(lens.aspectRatio, 2)
            np.testing.assert_allclose(lens.frustum.position, scene.to_file(MATRIX, np.array([index, 1, 9])))
            np.testing.assert_allclose(lens.frustum.ComputeViewDirection(), (0, 1, 0), atol=1e-9)

    def test_mesh_sequence(self):
        mesh = UsdGeom.Mesh(self.stage.GetPrimAtPath("/fx/mud"))
        primvars = UsdGeom.PrimvarsAPI(mesh)
        for triangles, frame in enumerate(FRAMES):
            vertices = range(3 * triangles)
            local = np.array([(v % 3 == 1, v % 3 == 2, v - v % 3) for v in vertices]).reshape(-1, 3)
            points = np.array(mesh.GetPointsAttr().Get(frame), float).reshape(-1, 3)
            np.testing.assert_allclose(
                scene.to_file(world(mesh, frame), points), scene.to_file(MATRIX, local)
            )
            self.assertEqual(list(mesh.GetFaceVertexIndicesAttr().Get(frame)), list(vertices))
            self.assertEqual(list(mesh.GetFaceVertexCountsAttr().Get(frame)), [3] * triangles)
            self.assertEqual(
                list(mesh.GetVelocitiesAttr().Get(frame)), [(100, -100 * triangles, 200)] * len(points)
            )
            self.assertEqual(list(mesh.GetNormalsAttr().Get(frame)), [(0, -1, 0)] * len(points))
            self.assertEqual(list(primvars.GetPrimvar("st").Get(frame)), [(v / 8, 0) for v in vertices])
            self.assertEqual(list(primvars.GetPrimvar("id").Get(frame)), [2**64 - 1 - v for v in vertices])
            self.assertEqual(len(primvars.GetPrimvar("indices_2").Get(frame)), 5 * len(points))
        self.assertEqual(mesh.GetNormalsInterpolation(), "faceVarying")
        self.assertEqual(primvars.GetPrimvar("wet__mud_").GetInterpolation(), "vertex")
        self.assertEqual(primvars.GetPrimvar("indices_2").GetElementSize(), 5)

    def test_instances_move_and_spin_between_frames(self):
        for frame in FRAMES:
            for later in (0, 0.5):
                check_instances(self.stage, MATRIX, frame, later)

    def test_mirrored_instances(self):
        folder, mirror = common.scratch(self), MATRIX * (-1, 1, 1, 1)
        common.driver("usd", folder, 2, 0.01, scene.argument(mirror))
        check_instances(Usd.Stage.Open(str(folder / "shot.usda")), mirror, 0, 0.5)

    def test_extent_holds_the_instances(self):
        instancer = UsdGeom.PointInstancer(self.stage.GetPrimAtPath("/fx/clumps"))
        for frame in (0, 1):
            slack = np.array(instancer.GetExtentAttr().Get(frame)) - instancer.ComputeExtentAtTime(
                frame, frame
            )
            np.testing.assert_allclose(slack, [[-2] * 3, [2] * 3], atol=2)

    def test_invisible_element(self):
        for name, visibility in (("clumps", "inherited"), ("old_clumps", "invisible")):
            self.assertEqual(
                UsdGeom.Imageable.Get(self.stage, f"/fx/{name}").ComputeVisibility(0), visibility
            )

    def test_asset_shows_with_the_effects(self):
        folder = common.scratch(self)
        common.driver("usd", folder, 1, 1, scene.argument(scene.Y_UP), CAR)
        common.run(common.tool("usdchecker"), folder / "shot.usda")
        stage = Usd.Stage.Open(str(folder / "shot.usda"))
        self.assertTrue(stage.GetPrimAtPath("/Car/wheel_RL/model/tyre").IsA(UsdGeom.Mesh))


class Surface(unittest.TestCase):
    def test_vertex_columns(self):
        path, origin = common.scratch(self) / "ours.usda", (665171.001, 5648340.002, 0)
        notch.write(path, origin)
        common.run(common.tool("usdchecker"), path)
        stage = Usd.Stage.Open(str(path))
        mesh = UsdGeom.Mesh(stage.GetDefaultPrim())
        uvs, colours = UsdGeom.PrimvarsAPI(mesh).GetPrimvar("st"), mesh.GetDisplayColorPrimvar()
        np.testing.assert_allclose(world(mesh, 1)[:, 3], origin, rtol=0, atol=1e-6)
        np.testing.assert_allclose(mesh.GetNormalsAttr().Get(1), [notch.NORMAL] * 5, atol=1e-6)
        np.testing.assert_allclose(mesh.GetVelocitiesAttr().Get(1), [(1, 2, 3)] * 5)
        np.testing.assert_allclose(uvs.Get(1), notch.CORNERS)
        np.testing.assert_allclose(colours.Get(1), [notch.COLOUR] * 5, atol=1e-6)
        rates = {mesh.GetNormalsInterpolation(), uvs.GetInterpolation(), colours.GetInterpolation()}
        self.assertEqual(rates, {"vertex"})


class Car(unittest.TestCase):
    def setUp(self):
        self.stage = Usd.Stage.Open(str(CAR))

    def speeds(self, wheel, frame):
        """In m/s: of the hub along the wheel and across it, and of the tread round the hub."""
        prim = self.stage.GetPrimAtPath(f"/Car/wheel_{wheel}")
        velocity = 24 * (world(prim, frame + 0.5) - world(prim, frame - 0.5))[:, 3]
        axle, spin = world(prim, frame)[:, 0], prim.GetAttribute("xformOp:rotateX")
        tread = 24 * 0.33 * math.radians(spin.Get(frame + 0.5) - spin.Get(frame - 0.5))
        return velocity @ np.cross(axle, (0, 1, 0)), velocity @ axle, tread

    def test_usdchecker_passes(self):
        common.run(common.tool("usdchecker"), CAR)

    def test_front_wheels_roll_until_they_lock(self):
        for frame in range(2, 60):
            along, _, tread = self.speeds("FL", frame)
            self.assertAlmostEqual(tread, along, delta=0.06)
        along, _, tread = self.speeds("FL", 72)
        self.assertGreater(along, 5)
        self.assertEqual(tread, 0)

    def test_rear_wheels_spin_then_slide(self):
        along, _, tread = self.speeds("RR", 16)
        self.assertGreater(tread, 2 * along)
        along, across, _ = self.speeds("RR", 52)
        self.assertLess(across, -0.5 * along)
        self.assertEqual(self.speeds("RR", 95), (0, 0, 0))
