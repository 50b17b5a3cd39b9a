"""The job of docs/howto-cache.md, in small: mesh a Houdini cache, kill the run, and run it again."""

import json
import signal
import subprocess
import time
import unittest

from common import FX, fx, lasting_scratch, scratch
from houdini_files import write_fountain

FRAMES = range(1001, 1061)
GEO = lasting_scratch() / "geo"


def command(output, *options):
    words = [FX, "surface", GEO / "jet.$F4.bgeo.sc", "-o", output, "--frame-rate", 24, "--threads", 1]
    words += ["--radius", 0.07, "--cell-size", 0.07, *options]
    return [str(word) for word in words]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stamps(paths):
    return [(path.stat().st_ino, path.stat().st_mtime_ns) for path in paths]


class Cache(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        write_fountain(GEO, FRAMES, rate=50)

    def finish(self, words):
        """Gives its messages, and its peak memory in kB. A child of Python's own would count Python's."""
        done = subprocess.run(
            ["/usr/bin/time", "-f", "%M", *words], capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr, int(done.stderr.split()[-1])

    def kill_at(self, words, path):
        with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not path.exists():
                time.sleep(0.002)
            process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)

    def check_job(self, extension, *options):
        whole, cut, name = scratch(self), scratch(self), f"jet.%04d.{extension}"
        _, short_peak = self.finish(command(scratch(self) / name, *options, "--range", ":1015"))
        _, peak = self.finish(command(whole / name, *options))
        self.assertLess(peak, 1.25 * short_peak)

        self.kill_at(command(cut / name, *options), cut / f"jet.1031.{extension}")
        finished = [cut / f"jet.{frame}.{extension}" for frame in FRAMES[:30]]
        before = stamps(finished)
        messages, _ = self.finish(command(cut / name, *options))
        self.assertRegex(messages, r": [1-9]\d* written, [345]\d up to date")
        self.assertEqual(stamps(finished), before)
        self.assertTrue(contents(cut) == contents(whole), "the resumed run differs from the unbroken one")
        return whole

    def test_ply(self):
        folder = self.check_job("ply", "--rest", "--texture", 0.5)
        facts = json.loads(fx("info", folder / "jet.$F4.ply", "--time", 1050 / 24))
        self.assertTrue(facts["closed"])
        self.assertEqual(facts["frame_range"], [1001, 1060])
        self.assertLessEqual({"velocity", "id", "radius", "colour", "rest", "uv"}, set(facts["attributes"]))
        self.assertAlmostEqual(facts["max"][1], 4.2**2 / (2 * 9.8), delta=0.1)  # the top of the jet's arc

    def test_usd(self):
        joined = (self.check_job("usda") / "jet.usda").read_text()
        self.assertIn("startTimeCode = 1001", joined)
        self.assertIn("endTimeCode = 1060", joined)


if __name__ == "__main__":
    unittest.main()
