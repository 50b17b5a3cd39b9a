"""OpenUSD opens the shot.usda of a real run."""

import unittest
from pathlib import Path

import common
from pxr import Usd, UsdGeom, UsdVol

FRAMES = 6


class Shot(unittest.TestCase):
    def test_shot_ties_the_caches_together(self):
        folder = common.scratch(self)
        common.run_coarse_dust(folder, FRAMES)
        common.run(common.tool("usdchecker"), folder / "shot.usda")

        stage = Usd.Stage.Open(str(folder / "shot.usda"))
        self.assertEqual(UsdGeom.GetStageMetersPerUnit(stage), 0.01)
        self.assertEqual((stage.GetStartTimeCode(), stage.GetEndTimeCode()), (1, FRAMES))
        self.assertTrue(stage.GetPrimAtPath("/fx/camera").IsA(UsdGeom.Camera))
        volume = UsdVol.Volume(stage.GetPrimAtPath("/fx/dust"))
        for name in ("density", "vel"):
            field = UsdVol.OpenVDBAsset(stage.GetPrimAtPath(volume.GetFieldPath(name)))
            for frame in range(1, FRAMES + 1):
                found = Path(field.GetFilePathAttr().Get(frame).resolvedPath)
                self.assertEqual(found, folder / f"dust.{frame:04}.vdb")
        lo, hi = volume.GetExtentAttr().Get(FRAMES)
        self.assertGreater(hi[0] - lo[0], 150)  # the track's width
