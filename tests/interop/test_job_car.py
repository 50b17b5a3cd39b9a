"""docs/howto-car.md, small: dust, mud and marks on a scene that OpenUSD saves as .usdc, and then its two notes."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

import common
import numpy as np
import pyopenvdb
from ply import read_ply

UNIT = 0.01
BEND_CENTRE = (0, 30)
LAST = 1090
SMALL = ["shot.quality=0.3", "preview.enabled=no", "tread.texel_size=0.006", "pit.passes=1"]
SMALL += ["output.checkpoint_every=10"]


def pxr_python(*arguments):
    return common.run(Path(shutil.which("usdchecker")).resolve().with_name("python3"), *arguments)


def with_notes(text, count):
    """The shot, with the # taken from before its first so many notes."""
    shot, *notes = text.split('\n# "')
    return shot + "".join(re.sub(r"\n# ", "\n", f'\n#"{note}') for note in notes[:count])


def voxels(path):
    """Their centres in m, and their masses in kg."""
    grid = pyopenvdb.read(str(path), "density")
    lo, hi = map(np.array, grid.evalActiveVoxelBoundingBox())
    values = np.zeros(tuple(hi - lo + 1), np.float32)
    grid.copyToArray(values, ijk=tuple(lo.tolist()))
    size = UNIT * grid.transform.voxelSize()[0]
    corner = UNIT * np.array(grid.transform.indexToWorld(tuple(lo.tolist())))
    return corner + size * np.argwhere(values > 0), values[values > 0] * size**3


def vertices(path):
    points, _ = read_ply(path)
    return UNIT * np.stack([points[axis] for axis in "xyz"], axis=1)


def radius(points):
    return np.linalg.norm(np.array(points)[:, :2] - BEND_CENTRE, axis=1)


class Car(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.desk = common.lasting_scratch() / "car"
        cls.desk.mkdir()
        pxr_python("examples/shots/make_rally.py", cls.desk / "rally.usdc")
        cls.facts = json.loads(pxr_python("tests/interop/rally_facts.py", cls.desk / "rally.usdc"))
        cls.text = (common.ROOT / "examples/shots/rally.ini").read_text()
        cls.takes, cls.redone = [], []
        for count in range(3):
            before = {path: path.stat().st_ino for path in (cls.desk / "out").rglob("*.*")}
            cls.run_shot(with_notes(cls.text, count), "out", LAST)
            files = [path for path in (cls.desk / "out").rglob("*.*") if ".fx" not in path.parts]
            cls.redone.append({path.name for path in files if before.get(path) != path.stat().st_ino})
            cls.takes.append(
                shutil.copytree(cls.desk / "out", cls.desk / f"take{count}", copy_function=cls.link)
            )

    @staticmethod
    def link(source, target):
        Path(target).hardlink_to(source)  # which also keeps its inode from being used again

    @classmethod
    def run_shot(cls, text, folder, last, *keys):
        (cls.desk / "rally.ini").write_text(text)
        sets = [word for key in [*SMALL, *keys] for word in ("--set", key)]
        common.fx("run", cls.desk / "rally.ini", "-o", cls.desk / folder, "--frames", last - 1000, *sets)
        return cls.desk / folder

    def heights(self, points):
        """Over the ground, which is a grid in plan."""
        ground = np.array(self.facts["ground"])
        xs, ys = np.unique(ground[:, 0]), np.unique(ground[:, 1])
        z = ground[:, 2].reshape(len(xs), len(ys))
        u, v = np.interp(points[:, 0], xs, range(len(xs))), np.interp(points[:, 1], ys, range(len(ys)))
        i, j = u.astype(int), v.astype(int)
        near, far = (z[i + k, j] + (v - j) * (z[i + k, j + 1] - z[i + k, j]) for k in (0, 1))
        return points[:, 2] - near - (u - i) * (far - near)

    def past_the_wall(self, folder, frame):
        """The share of the dust that is in or behind it, and not from over its top; and of the mud's vertices."""
        face, top = radius(self.facts["wall"]).min(), np.array(self.facts["wall"])[:, 2].max()
        centres, masses = voxels(folder / f"dust.{frame}.vdb")
        dust = masses[(radius(centres) > face + 0.1) & (centres[:, 2] < top - 0.5)].sum() / masses.sum()
        return dust, np.mean(radius(vertices(folder / f"mud.{frame}.ply")) > face + 0.1)

    def test_the_script_makes_our_scene(self):
        theirs, ours = self.desk / "rally.usdc", common.ROOT / "examples/shots/rally.usdc"
        self.assertEqual(theirs.read_bytes()[:8], b"PXR-USDC")
        self.assertEqual(common.fx("wheels", theirs), common.fx("wheels", ours))

    def test_all_follow_the_ground(self):
        marks = self.heights(vertices(self.takes[0] / "tread_ribbons.ply"))
        print(f"ribbons lie within {abs(marks).max():.3f} m of the ground")
        self.assertLess(abs(marks).max(), 0.04)
        for frame in (1020, 1055, LAST):
            centres, masses = voxels(self.takes[0] / f"dust.{frame}.vdb")
            dust = self.heights(centres)
            self.assertLess(masses[dust < -0.17].sum() / masses.sum(), 1e-3)
            self.assertGreater(masses[dust < 1].sum() / masses.sum(), 0.5)
        laid = vertices(self.takes[0] / "mud.1001.ply")
        self.assertGreater(
            np.ptp(laid[:, 2] - self.heights(laid)), 0.7
        )  # the ground under it is far from level
        self.assertLess(abs(self.heights(laid)).max(), 0.45)
        self.assertGreater(self.heights(vertices(self.takes[0] / "mud.1025.ply")).max(), 0.6)  # it splashes,
        self.assertGreater(
            self.heights(vertices(self.takes[0] / f"mud.{LAST}.ply")).min(), -0.45
        )  # and lands

    def test_dust_and_mud_stop_at_the_wall(self):
        windy = self.text + "[gas]\nwind = 2 -6 0\ndrag = 3\n"  # towards the wall
        free = self.past_the_wall(self.run_shot(windy, "free", 1040, "collider.wall.enabled=no"), 1040)
        takes = [(self.takes[0], 1055), (self.takes[0], LAST), (self.run_shot(windy, "held", 1040), 1040)]
        held = np.max([self.past_the_wall(*take) for take in takes], axis=0)
        print(f"past the wall: {held[0]:.2%} of the dust and {held[1]:.2%} of the mud")
        print(f"without it: {free[0]:.2%} and {free[1]:.2%}")
        self.assertGreater(free[0], 0.1)
        self.assertGreater(free[1], 0.003)
        self.assertLess(held[0], 0.001)
        self.assertEqual(held[1], 0)

    def test_the_installed_script_renders_it_in_blender(self):
        common.run(
            "make", "install", f"BUILD={os.path.relpath(common.BUILD, common.ROOT)}", f"PREFIX={self.desk}"
        )
        script, pictures = self.desk / "share/fx/blender/load_shot.py", []
        for take in (0, 1):
            file = self.desk / f"take{take}.png"
            options = ["--render", LAST, "--size", 96, "--samples", 4, "--no-blur", "-o", file]
            common.run("blender", "-b", "--factory-startup", "-P", script, "--", self.takes[take], *options)
            common.run("oiiotool", file, "--ch", "R,G,B", "--resize", "16x9", "-o", file.with_suffix(".ppm"))
            pixels = np.frombuffer(file.with_suffix(".ppm").read_bytes()[-16 * 9 * 3 :], np.uint8)
            pictures.append(pixels.reshape(9, 16, 3).astype(float))
        for picture in pictures:
            red, _, blue = picture[3:5, 5:9].reshape(-1, 3).T
            self.assertGreater((blue - red).max(), 30)  # the blue car
        # Pale dust passes the lens at the bottom right. Once it is kept off, the ground in its shadow shows.
        veiled, clear = (picture[-1, 11:].mean() for picture in pictures)
        print(f"with the lens kept clear, the corner is {clear / veiled:.2f} times as bright")
        self.assertLess(clear, 0.9 * veiled)

    def assert_redone(self, take, first):
        caches = {name for name in self.redone[take] if not name.startswith("checkpoint.dust")}
        wanted = {f"dust.{frame}.vdb" for frame in range(first, LAST + 1)}
        self.assertEqual(caches, wanted | {"shot.usda", "report.json", "index.html"})

    def test_the_first_note(self):
        self.assert_redone(1, 1040)
        rest = self.run_shot(self.text, "rest", 1042, "wheel.RL.dust=0")
        plain, noted, others = (
            {
                row["frame"]: row["dust"]["emitted"]
                for row in json.loads((take / "report.json").read_text())["frames"]
            }
            for take in (*self.takes[:2], rest)
        )
        for frame in (1040, 1042):
            self.assertAlmostEqual(
                (noted[frame] - others[frame]) / (plain[frame] - others[frame]), 2, delta=0.05
            )
        self.assertGreater(noted[1060], 1.1 * plain[1060])
        self.assertAlmostEqual(noted[1061] / plain[1061], 1, delta=0.01)
        at_lens = []
        for take in self.takes[:2]:
            centres, masses = voxels(take / f"dust.{LAST}.vdb")
            at_lens.append(masses[np.linalg.norm(centres - self.facts[str(LAST)]["eye"], axis=1) < 2].sum())
        print(f"within 2 m of the lens: {at_lens[0]:.4f} kg, and {at_lens[1]:.4f} after the note")
        self.assertGreater(at_lens[0], 0.01)
        self.assertLess(at_lens[1], 0.02 * at_lens[0])

    def test_the_second_note(self):
        self.assert_redone(2, 1061)
        clouds = [voxels(take / "dust.1080.vdb") for take in self.takes[1:]]
        before, after = (np.average(centres, axis=0, weights=masses) for centres, masses in clouds)
        shift, right = after - before, self.facts["1070"]["right"]
        print(f"the dust veers {shift @ right:.2f} m to the right, of {np.linalg.norm(shift):.2f} m in all")
        self.assertGreater(shift @ right, 0.3)
        self.assertGreater(shift @ right, 0.8 * np.linalg.norm(shift))
