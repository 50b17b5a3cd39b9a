"""OpenUSD opens the shot.usda of a small beach shot, and finds grains and stones that move as they say."""

import unittest

import common
import numpy as np
from pxr import Usd, UsdGeom

FRAMES = 20  # the car is then launching
SETTINGS = ("shot.quality=0.4", "preview.enabled=no", "stones.body_collides=no")


def by_id(ids, values):
    return dict(zip(ids, np.array(values), strict=True))


class Beach(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "beach"
        sets = [word for key in SETTINGS for word in ("--set", key)]
        common.fx("run", "examples/shots/beach.ini", *sets, "--frames", FRAMES, "-o", cls.folder)
        cls.stage = Usd.Stage.Open(str(cls.folder / "shot.usda"))

    def check_velocities(self, prim, places):
        """What is in the air goes, from a frame to the next, as far as its velocities say."""
        frames = (FRAMES - 1, FRAMES)
        at, speeds = (
            [by_id(prim.GetIdsAttr().Get(frame), attribute.Get(frame)) for frame in frames]
            for attribute in (places, prim.GetVelocitiesAttr())
        )
        flying = [i for i in at[0] if i in at[1] and at[0][i][1] > 0.15]
        self.assertGreater(len(flying), 10)
        misses = [np.linalg.norm(at[1][i] - at[0][i] - (speeds[0][i] + speeds[1][i]) / 48) for i in flying]
        travel = np.median([np.linalg.norm(at[1][i] - at[0][i]) for i in flying])
        self.assertGreater(travel, 0.04)
        self.assertLess(np.median(misses), 0.1 * travel)  # some collide on the way

    def test_usdchecker_accepts_it(self):
        for name in ("shot.usda", "sand.0001.usda", f"sand.{FRAMES:04}.usda", "stones.0001.usda"):
            common.run(common.tool("usdchecker"), self.folder / name)

    def test_grains_have_ids_widths_and_velocities(self):
        sand = UsdGeom.Points(self.stage.GetPrimAtPath("/fx/sand"))
        ids = list(sand.GetIdsAttr().Get(FRAMES))
        self.assertEqual(len(set(ids)), len(sand.GetPointsAttr().Get(FRAMES)))
        np.testing.assert_allclose(sand.GetWidthsAttr().Get(FRAMES), 0.055, rtol=0.1)
        self.check_velocities(sand, sand.GetPointsAttr())

    def test_stones_keep_their_ids_shapes_and_sizes(self):
        stones = UsdGeom.PointInstancer(self.stage.GetPrimAtPath("/fx/stones"))
        for path in stones.GetPrototypesRel().GetTargets():
            self.assertTrue(UsdGeom.Mesh(self.stage.GetPrimAtPath(path)).GetPointsAttr().Get(1))
        for attribute in (stones.GetProtoIndicesAttr(), stones.GetScalesAttr()):
            early, late = (by_id(stones.GetIdsAttr().Get(f), attribute.Get(f)) for f in (FRAMES - 6, FRAMES))
            self.assertGreater(len(late), len(early))
            self.assertTrue(early and all(np.array_equal(late[i], value) for i, value in early.items()))
        self.assertEqual(len(stones.ComputeInstanceTransformsAtTime(FRAMES, FRAMES)), len(late))
        self.check_velocities(stones, stones.GetPositionsAttr())

    def test_angular_velocities_lead_to_the_next_frame(self):
        stones = UsdGeom.PointInstancer(self.stage.GetPrimAtPath("/fx/stones"))
        ids = stones.GetIdsAttr()

        def axes(frame, time):
            matrices = stones.ComputeInstanceTransformsAtTime(time, frame)
            turns = [np.array(matrix.RemoveScaleShear().ExtractRotationMatrix()) for matrix in matrices]
            return by_id(ids.Get(frame), turns)

        start, blurred, end = (
            axes(FRAMES - 1, FRAMES - 1),
            axes(FRAMES - 1, FRAMES - 0.01),
            axes(FRAMES, FRAMES),
        )
        turned, missed = (
            np.median([np.linalg.norm(end[i] - each[i]) for i in start]) for each in (start, blurred)
        )
        self.assertLess(missed, 0.4 * turned)
