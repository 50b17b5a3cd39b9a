"""OpenUSD opens a small wake shot, and OpenImageIO reads textures that agree with its mesh."""

import json
import unittest

import common
import numpy as np
from pxr import Usd, UsdGeom

FRAMES = 36
SETTINGS = ("shot.quality=0.4", "preview.enabled=no", "sea.margin=1")


def read_exr(path):
    """Its one channel, the top row first."""
    lines = common.run("oiiotool", "--dumpdata", path).splitlines()[1:]
    last = lines[-1].split("(")[1].split(")")[0].split(",")
    return np.array([float(line.split(":")[1]) for line in lines]).reshape(int(last[1]) + 1, int(last[0]) + 1)


def sample(texture, uvs):
    rows, columns = texture.shape
    return texture[((1 - uvs[:, 1]) * rows).astype(int), (uvs[:, 0] * columns).astype(int)]


class Wake(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "wake"
        cls.sets = [word for key in SETTINGS for word in ("--set", key)]
        common.fx("run", "examples/shots/wake.ini", *cls.sets, "--frames", FRAMES, "-o", cls.folder)
        cls.stage = Usd.Stage.Open(str(cls.folder / "shot.usda"))

    def test_usdchecker_accepts_it(self):
        for name in (
            "shot.usda",
            "water.0001.usda",
            "water_spray.0001.usda",
            f"water_spray.{FRAMES:04}.usda",
        ):
            common.run(common.tool("usdchecker"), self.folder / name)

    def test_the_spray_has_lasting_ids_and_flies_beside_the_hull(self):
        spray = UsdGeom.Points(self.stage.GetPrimAtPath("/fx/water_spray"))
        ids, earlier = (list(spray.GetIdsAttr().Get(frame)) for frame in (FRAMES, FRAMES - 1))
        self.assertEqual(len(set(ids)), len(spray.GetPointsAttr().Get(FRAMES)))
        self.assertGreater(len(set(ids) & set(earlier)), 20)
        self.assertEqual(len(spray.GetVelocitiesAttr().Get(FRAMES)), len(ids))
        self.assertTrue(all(0.005 < width < 0.1 for width in spray.GetWidthsAttr().Get(FRAMES)))
        hull = UsdGeom.Mesh(self.stage.GetPrimAtPath("/fx/hull"))
        boxes = [prim.ComputeWorldBound(FRAMES, "default").ComputeAlignedRange() for prim in (spray, hull)]
        self.assertLess((boxes[0].GetMidpoint() - boxes[1].GetMidpoint()).GetLength(), 5)
        np.testing.assert_allclose(
            np.mean(hull.GetVelocitiesAttr().Get(FRAMES), axis=0), (0, 0, 5.6), atol=0.1
        )

    def test_the_textures_lie_on_the_mesh_by_its_uvs(self):
        mesh = UsdGeom.Mesh(self.stage.GetPrimAtPath("/fx/water"))
        shift = np.array(mesh.ComputeLocalToWorldTransform(FRAMES).ExtractTranslation())
        points = np.array(mesh.GetPointsAttr().Get(FRAMES)) + shift
        uvs, foam = (
            np.array(UsdGeom.PrimvarsAPI(mesh).GetPrimvar(name).Get(FRAMES)) for name in ("st", "foam")
        )
        self.assertEqual(len(mesh.GetVelocitiesAttr().Get(FRAMES)), len(points))
        inside = ((uvs > 0) & (uvs < 1)).all(axis=1)
        heights = sample(read_exr(self.folder / f"water_height.{FRAMES:04}.exr"), uvs[inside])
        white = sample(read_exr(self.folder / f"water_foam.{FRAMES:04}.exr"), uvs[inside])
        clear = foam[inside] == 0
        self.assertGreater(np.corrcoef(heights[clear], points[inside, 1][clear])[0, 1], 0.8)
        self.assertGreater(np.corrcoef(white, foam[inside])[0, 1], 0.8)
        box = json.loads((self.folder / "report.json").read_text())["frames"][-1]["water"]
        np.testing.assert_allclose(
            box["min"][0] + uvs[inside, 0] * (box["max"][0] - box["min"][0]), points[inside, 0], atol=0.01
        )

    def test_full_floats_hold_the_same_heights(self):
        folder = common.scratch(self)
        common.fx(
            "run",
            "examples/shots/wake.ini",
            *self.sets,
            "--set",
            "output.half=no",
            "--frames",
            12,
            "-o",
            folder,
        )
        full, half = (read_exr(each / "water_height.0012.exr") for each in (folder, self.folder))
        self.assertGreater(np.abs(full).max(), 0.005)
        np.testing.assert_allclose(full, half, rtol=1e-3, atol=2e-6)
