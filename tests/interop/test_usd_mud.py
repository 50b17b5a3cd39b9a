"""OpenUSD opens the shot.usda of a small mud shot, and its PLY files are closed and agree with it."""

import unittest
from collections import Counter

import common
import numpy as np
from ply import read_ply
from pxr import Usd, UsdGeom

FRAMES = 28  # the front wheels are then deep in the mud
SETTINGS = ("shot.quality=0.4", "preview.enabled=no", "pit.passes=1", "clumps.count_per_m2=10")


class Mud(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "mud"
        sets = [word for key in SETTINGS for word in ("--set", key)]
        common.fx("run", "examples/shots/mud.ini", *sets, "--frames", FRAMES, "-o", cls.folder)
        cls.stage = Usd.Stage.Open(str(cls.folder / "shot.usda"))

    def test_usdchecker_accepts_it(self):
        for name in ("shot.usda", "mud.0001.usda", "mud_clumps.0001.usda"):
            common.run(common.tool("usdchecker"), self.folder / name)

    def test_the_mesh_is_the_closed_ply(self):
        mesh = UsdGeom.Mesh(self.stage.GetPrimAtPath("/fx/mud"))
        for frame in (1, FRAMES // 2, FRAMES):
            vertices, triangles = read_ply(self.folder / f"mud.{frame:04}.ply")
            edges = Counter((t[i], t[i - 1]) for t in triangles.tolist() for i in range(3))
            self.assertTrue(all(count == 1 and edges[b, a] == 1 for (a, b), count in edges.items()))
            shift = np.array(mesh.ComputeLocalToWorldTransform(frame).ExtractTranslation())
            places = np.stack([vertices[axis] for axis in "xyz"], axis=1)
            np.testing.assert_allclose(np.array(mesh.GetPointsAttr().Get(frame)) + shift, places, atol=1e-5)
            np.testing.assert_array_equal(mesh.GetFaceVertexIndicesAttr().Get(frame), triangles.ravel())
            np.testing.assert_allclose(np.array(mesh.GetVelocitiesAttr().Get(frame))[:, 2], vertices["vz"])
            for name in ("rest", "cell", "hardness"):
                self.assertEqual(len(UsdGeom.PrimvarsAPI(mesh).GetPrimvar(name).Get(frame)), len(vertices))

    def test_clumps_keep_their_ids_and_are_thrown(self):
        clumps = UsdGeom.PointInstancer(self.stage.GetPrimAtPath("/fx/mud_clumps"))
        ids = list(clumps.GetIdsAttr().Get(1))
        self.assertGreater(len(set(ids)), 50)
        for path in clumps.GetPrototypesRel().GetTargets():
            self.assertTrue(UsdGeom.Mesh(self.stage.GetPrimAtPath(path)).GetPointsAttr().Get(1))
        for frame in (1, FRAMES // 2, FRAMES):
            self.assertEqual(list(clumps.GetIdsAttr().Get(frame)), ids)
            self.assertEqual(len(clumps.ComputeInstanceTransformsAtTime(frame, frame)), len(ids))
        now, later = (np.array(clumps.GetPositionsAttr().Get(frame)) for frame in (1, 2))
        steps = np.array(clumps.GetVelocitiesAttr().Get(1)) / self.stage.GetTimeCodesPerSecond()
        np.testing.assert_allclose(now + steps, later, atol=1e-5)
        self.assertLess(np.abs(steps).max(), 0.01)
        for attribute in (clumps.GetVelocitiesAttr(), clumps.GetAngularVelocitiesAttr()):
            self.assertGreater(np.abs(attribute.Get(FRAMES)).max(), 0.3)
