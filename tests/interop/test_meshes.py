"""Blender reads our PLY and OBJ, and we read what Blender exports."""

import json
import unittest
from pathlib import Path

import common
import notch
import numpy


def blender(job: str, folder: Path) -> dict:
    script = Path(__file__).with_name("blender_meshes.py")
    common.run("blender", "-b", "--python-exit-code", 1, "-P", script, "--", job, folder)
    return json.loads((folder / "figures.json").read_text())


class Meshes(unittest.TestCase):
    def check(self, ours, theirs):
        self.assertEqual(ours["triangles"], theirs["triangles"])
        for name in ("min", "max", "area"):
            numpy.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-4, err_msg=name)

    def test_blender_reads_ours(self):
        for name, x in (("ours.ply", 0), ("ours.ply", 2000.5), ("ours.obj", 2000.5)):
            with self.subTest(name=name, x=x):
                folder = common.scratch(self)
                notch.write(folder / name, (x, 0, 0))
                found = blender("import", folder)
                self.check({"triangles": 3, "min": [x, 0, 5], "max": [x + 4, 3, 5], "area": 8}, found)
                self.assertEqual({tuple(uv) for uv in found["uvs"]}, set(notch.CORNERS))
                numpy.testing.assert_allclose(found["colour"], notch.COLOUR, atol=0.01)
                if name == "ours.obj":  # Blender 3.4 takes no normals from a PLY
                    numpy.testing.assert_allclose(found["normal"], notch.NORMAL, atol=0.01)

    def test_we_read_what_blender_exports(self):
        folder = common.scratch(self)
        figures = blender("export", folder)
        rates = {"glb": 30, "gltf": 30, "####.obj": 24, "####.ply": 24, "####.stl": 24}
        for ending, rate in rates.items():
            for frame in (1, 6, 12):
                with self.subTest(ending=ending, frame=frame):
                    info = json.loads(common.fx("info", folder / f"scene.{ending}", "--time", frame / rate))
                    self.check(info, figures[str(frame)])
                    self.assertEqual((info["frame_rate"], info["frame_range"]), (rate, [1, 12]))
                    self.assertTrue(info["closed"])
