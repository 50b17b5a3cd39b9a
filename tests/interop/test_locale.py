"""In a German locale, where decimals have a comma, fx reads and writes the same bytes."""

import os
import subprocess
import unittest

import common

SAMPLES = common.ROOT / "tests" / "samples"


class German(unittest.TestCase):
    def test_results_are_the_same(self):
        folder = common.scratch(self)
        common.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE")

        def printed(locale, *command):
            environment = {**os.environ, "LOCPATH": str(folder), "LC_ALL": locale}
            return subprocess.run(
                command, env=environment, capture_output=True, timeout=900, check=True
            ).stdout

        def results(locale):
            out = folder / f"out-{locale}"
            printed(locale, common.FX, "run", SAMPLES / "derez.ini", "-o", out)
            printed(
                locale, common.FX, "surface", SAMPLES / "drops.csv", "--radius", "0.5", "-o", out / "a.obj"
            )
            files = {
                file.name: file.read_bytes()
                for file in out.iterdir()
                if file.suffix in (".usda", ".csv", ".obj")
            }
            files["info"] = printed(locale, common.FX, "info", SAMPLES / "skin.gltf", "--time", "0.5")
            files["wheels"] = printed(locale, common.FX, "wheels", common.ROOT / "examples/shots/car.usda")
            return files

        self.assertEqual(printed("de_DE", "locale", "decimal_point"), b",\n")
        german = results("de_DE")
        self.assertLessEqual({"shot.usda", "derez_points.csv", "a.obj"}, set(german))
        self.assertEqual(german, results("C"))
