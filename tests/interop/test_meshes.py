"""Blender reads our PLY, and we read what Blender exports."""

import json
import os
import unittest
from pathlib import Path

import common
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

    def test_blender_reads_our_ply(self):
        folder = common.scratch(self)
        corners = [(0, 0), (4, 0), (4, 3), (2, 1), (0, 3)]
        text = "".join(f"v {x} {y} 5 1 0.5 0\n" for x, y in corners) + "f 1 2 3 4 5\n"
        (folder / "notch.obj").write_text(text)
        compiler = os.environ.get("CC", "cc")
        common.run(
            compiler,
            "-std=c99",
            "tests/interop/ply_driver.c",
            "-lm",
            "-o",
            folder / "driver",
        )
        common.run(folder / "driver", folder / "notch.obj", folder / "ours.ply")
        self.check(
            {"triangles": 3, "min": [0, 0, 5], "max": [4, 3, 5], "area": 8},
            blender("import", folder),
        )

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
