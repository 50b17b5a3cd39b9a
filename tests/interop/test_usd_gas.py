"""OpenUSD opens the shot.usda of a fire, and of an edit whose base is an earlier run."""

import unittest
from pathlib import Path

import common
from pxr import Usd, UsdGeom, UsdVol

FRAMES = 4


def run_coarse(shot, folder, *settings):
    sets = [word for key in ("shot.quality=0.3", "preview.enabled=no", *settings) for word in ("--set", key)]
    common.fx("run", f"examples/shots/{shot}.ini", *sets, "--frames", FRAMES, "-o", folder)


class Shot(unittest.TestCase):
    def check(self, folder, element, grids):
        """The folder's stage holds one volume, whose fields lead to its own caches. Returns its last extent."""
        common.run(common.tool("usdchecker"), folder / "shot.usda")
        stage = Usd.Stage.Open(str(folder / "shot.usda"))
        self.assertEqual((UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)), (1, "Y"))
        self.assertEqual((stage.GetStartTimeCode(), stage.GetEndTimeCode()), (1, FRAMES))
        self.assertTrue(stage.GetPrimAtPath("/fx/camera").IsA(UsdGeom.Camera))
        volumes = [UsdVol.Volume(prim) for prim in stage.Traverse() if prim.IsA(UsdVol.Volume)]
        self.assertEqual([volume.GetPrim().GetName() for volume in volumes], [element])
        self.assertEqual(set(volumes[0].GetFieldPaths()), grids)
        for name in grids:
            field = UsdVol.OpenVDBAsset(stage.GetPrimAtPath(volumes[0].GetFieldPath(name)))
            for frame in range(1, FRAMES + 1):
                found = Path(field.GetFilePathAttr().Get(frame).resolvedPath)
                self.assertEqual(found, folder / f"{element}.{frame:04}.vdb")
                self.assertIn(f'"{field.GetFieldNameAttr().Get(frame)}"', common.fx("info", found))
        return volumes[0].GetExtentAttr().Get(FRAMES)

    def test_fire(self):
        folder = common.scratch(self)
        run_coarse("fire", folder)
        lo, hi = self.check(folder, "fire_sweetened", {"density", "vel", "temperature"})
        self.assertGreater(hi[0] - lo[0], 0.9)  # the pool's width
        run_coarse("fire", folder, "sweeten.enabled=no")
        self.check(folder, "fire", {"density", "vel", "temperature", "fuel"})

    def test_edit(self):
        night, today = common.scratch(self), common.scratch(self)
        run_coarse("veer", night, "edit.enabled=no")
        puff = ("edit.emitter.puff.radius=0.3", "edit.emitter.puff.position=3 1 0")
        run_coarse("veer", today, f"edit.base={night}", "edit.start=2", *puff)
        _, hi = self.check(today, "smoke_edit", {"density", "vel", "temperature"})
        self.assertGreater(hi[0], 3.2)
