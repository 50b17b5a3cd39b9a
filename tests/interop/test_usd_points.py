"""We read Points prims that OpenUSD writes as it does, also between their samples."""

import json
import unittest

import common
import numpy as np
from pxr import Usd, UsdGeom, Vt


class Points(unittest.TestCase):
    def test_particles_that_come_and_go(self):
        path = common.scratch(self) / "spray.usda"
        stage = Usd.Stage.CreateNew(str(path))
        parent = UsdGeom.Xform.Define(stage, "/far")
        parent.AddTranslateOp().Set((665171, 5648340, 233))
        parent.AddRotateXYZOp().Set((10, 20, 30))
        parent.AddScaleOp().Set((2, 2, 2))
        points = UsdGeom.Points.Define(stage, "/far/spray")
        random = np.random.default_rng(1)
        for code, count in ((1, 30), (4, 50), (7, 50), (10, 20)):
            points.GetPointsAttr().Set(Vt.Vec3fArray.FromNumpy(random.normal(size=(count, 3))), code)
            points.GetVelocitiesAttr().Set(Vt.Vec3fArray.FromNumpy(random.normal(size=(count, 3))), code)
            points.GetIdsAttr().Set(random.permutation(count).tolist(), code)
            points.GetWidthsAttr().Set([0.1] * count, code)
        stage.Save()
        matrix = np.array(points.ComputeLocalToWorldTransform(1))
        for frame in range(1, 11):
            with self.subTest(frame=frame):
                world = np.array(points.ComputePointsAtTime(frame, frame)) @ matrix[:3, :3] + matrix[3, :3]
                velocities = np.array(points.GetVelocitiesAttr().Get(frame - (frame - 1) % 3))
                info = json.loads(common.fx("info", path, "--time", frame / 24))
                self.assertEqual(info["points"], len(world))
                self.assertEqual(info["attributes"], ["id", "velocity", "radius"])
                np.testing.assert_allclose(info["min"], world.min(axis=0), rtol=0, atol=2e-5)
                np.testing.assert_allclose(info["max"], world.max(axis=0), rtol=0, atol=2e-5)
                self.assertAlmostEqual(info["max_speed"], 2 * np.linalg.norm(velocities, axis=1).max(), 4)
