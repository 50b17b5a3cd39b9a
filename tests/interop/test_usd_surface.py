"""OpenUSD plays the sequence that fx surface writes."""

import unittest

import common
import numpy as np
import surface_scene as ball
from pxr import Usd, UsdGeom

FRAMES = (10, 12, 14, 18)  # on twos, with a gap; the first has no particles


class Sequence(unittest.TestCase):
    def test_clips_join_the_frames(self):
        folder = common.scratch(self)
        for frame in FRAMES:
            ball.write_ball(folder / f"in.{frame:04}.ply", frame, empty=frame == FRAMES[0])
        common.fx(
            "surface",
            folder / "in.####.ply",
            "-o",
            folder / "a@b.####.usda",
            "--up-axis",
            "z",
            "--metres-per-unit",
            0.01,
        )
        common.run(common.tool("usdchecker"), folder / "a@b.usda")
        common.run(common.tool("usdchecker"), folder / "a@b.0012.usda")

        stage = Usd.Stage.Open(str(folder / "a@b.usda"))
        self.assertEqual((UsdGeom.GetStageUpAxis(stage), UsdGeom.GetStageMetersPerUnit(stage)), ("Z", 0.01))
        self.assertEqual((stage.GetStartTimeCode(), stage.GetEndTimeCode()), (10, 18))
        self.assertEqual(stage.GetTimeCodesPerSecond(), 24)
        mesh = UsdGeom.Mesh(stage.GetPrimAtPath("/fx/surface"))
        self.assertEqual(len(mesh.GetPointsAttr().Get(FRAMES[0])), 0)
        for frame in FRAMES[1:]:
            shift = mesh.ComputeLocalToWorldTransform(frame).ExtractTranslation()
            points = np.array(mesh.GetPointsAttr().Get(frame)) + shift - ball.centre(frame)
            self.assertLess(np.abs(np.linalg.norm(points, axis=1) - ball.RADIUS).max(), ball.SPACING / 2)
            self.assertEqual(max(mesh.GetFaceVertexIndicesAttr().Get(frame)), len(points) - 1)
            np.testing.assert_allclose(np.array(mesh.GetVelocitiesAttr().Get(frame))[:, 0], ball.SPEED, 1e-5)
            heat = UsdGeom.PrimvarsAPI(mesh).GetPrimvar("heat")
            self.assertEqual(heat.GetInterpolation(), "vertex")
            np.testing.assert_allclose(heat.Get(frame), points[:, 1], atol=0.08)
