"""OpenUSD opens the shot.usda of a small dump, and its velocities foretell the next frame."""

import unittest

import common
import numpy as np
from pxr import Usd, UsdGeom

FRAMES = 60
EARLY = 4  # the first pieces are then still falling
SETTINGS = (
    "trash.gain=0.05",
    "tip.position=-0.2 2.7 -1.5",
    "gas.cell_size=0.2",
    "burn.delay=0.2",
    "character.position=1: -5 0 0, 60: -5 0 2",
    "item.input.count=2",
    "preview.enabled=no",
)
# A pyramid, with a seam in its uvs.
TOY = """v 0 0 0\nv .4 0 0\nv .4 0 .4\nv 0 0 .4\nv .2 .3 .2
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvt .5 .5\nvt .25 .75
f 1/1 2/2 3/3\nf 1/1 3/3 4/4\nf 2/2 1/1 5/5\nf 3/3 2/2 5/5\nf 4/4 3/3 5/6\nf 1/1 4/4 5/6
"""


class Dump(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "dump"
        toy = common.lasting_scratch() / "toy.obj"
        toy.write_text(TOY)
        sets = [word for key in SETTINGS for word in ("--set", key)]
        common.fx(
            "run", "examples/shots/dump.ini", "--input", toy, *sets, "--frames", FRAMES, "-o", cls.folder
        )
        cls.stage = Usd.Stage.Open(str(cls.folder / "shot.usda"))

    def instancer(self, name):
        return UsdGeom.PointInstancer(self.stage.GetPrimAtPath(f"/fx/trash_{name}"))

    def mesh(self, name):
        return UsdGeom.Mesh(self.stage.GetPrimAtPath(f"/fx/trash_{name}"))

    def test_usdchecker_accepts_it(self):
        for name in (
            "shot.usda",
            "trash_shreds.0001.usda",
            "trash_soft.0030.usda",
            "trash_hero_input.0001.usda",
        ):
            common.run(common.tool("usdchecker"), self.folder / name)

    def test_instances_keep_their_ids_and_models(self):
        for name in ("rigid", "plant"):
            instancer, models = self.instancer(name), {}
            for path in instancer.GetPrototypesRel().GetTargets():
                self.assertTrue(UsdGeom.Mesh(self.stage.GetPrimAtPath(path)).GetDisplayColorAttr().Get())
            for frame in range(1, FRAMES + 1):
                ids = list(instancer.GetIdsAttr().Get(frame))
                self.assertEqual(len(set(ids)), len(instancer.ComputeInstanceTransformsAtTime(frame, frame)))
                for each, model in zip(ids, instancer.GetProtoIndicesAttr().Get(frame), strict=True):
                    self.assertEqual(models.setdefault(each, model), model)
            self.assertGreater(len(models), 30)

    def test_velocities_foretell_the_instances(self):
        rigid = self.instancer("rigid")
        foretold = rigid.ComputeInstanceTransformsAtTime(EARLY + 0.999, EARLY)
        now, then = (
            dict(zip(rigid.GetIdsAttr().Get(t), rigid.ComputeInstanceTransformsAtTime(t, t), strict=True))
            for t in (EARLY, EARLY + 1)
        )
        self.assertGreater(len(now), 10)
        misses = np.array([np.abs(np.array(guess) - then[n]) for n, guess in zip(now, foretold, strict=True)])
        moves = np.array([np.abs(np.array(now[n]) - then[n]) for n in now])
        for part in (np.s_[:, 3], np.s_[:, :3]):  # places, and axes
            self.assertLess(np.median(misses[part].sum(axis=-1)), 0.2 * np.median(moves[part].sum(axis=-1)))

    def test_velocities_foretell_the_soft_mesh(self):
        soft = self.mesh("soft")
        pieces = UsdGeom.PrimvarsAPI(soft).GetPrimvar("piece")
        now, then = (np.array(soft.GetPointsAttr().Get(t)) for t in (EARLY, EARLY + 1))
        then = then[np.isin(pieces.Get(EARLY + 1), pieces.Get(EARLY))]
        foretold = now + np.array(soft.GetVelocitiesAttr().Get(EARLY)) / 24
        miss, move = (np.median(np.linalg.norm(then - each, axis=1)) for each in (foretold, now))
        self.assertLess(miss, 0.2 * move)

    def test_the_input_keeps_its_uvs(self):
        uvs = [[float(x) for x in line.split()[1:]] for line in TOY.splitlines() if line.startswith("vt")]
        faces = [line.split()[1:] for line in TOY.splitlines() if line.startswith("f")]
        corners = [uvs[int(corner[2:]) - 1] for face in faces for corner in face]
        written = UsdGeom.PrimvarsAPI(self.mesh("hero_input")).GetPrimvar("st").Get(16)
        np.testing.assert_array_equal(written, corners * 2)

    def test_shreds_come_and_burn_while_the_character_crawls(self):
        shreds = self.instancer("shreds").GetIdsAttr()
        self.assertEqual(len(shreds.Get(1)), 0)
        self.assertGreater(len(shreds.Get(FRAMES)), 20)
        self.assertLessEqual(set(shreds.Get(FRAMES - 10)), set(shreds.Get(FRAMES)))
        self.assertTrue(self.stage.GetPrimAtPath("/fx/fire/temperature"))
        velocities = np.array([self.mesh("character").GetVelocitiesAttr().Get(t) for t in range(20, 38)])
        self.assertAlmostEqual(velocities[:, :, 2].mean(), 2 / (59 / 24), delta=0.05)
