"""fx farm on a real Slurm. Run it where sbatch reaches one that is yours to test on: `.ci/run farm` starts one."""

import json
import subprocess
import time
import unittest

import common

SHOT = f"""
[shot]
input = {common.ROOT / "examples/shots/car.usda"}
quality = 0.25
end = 36
[clusters]
layout = path
size = 5
stop = no
[preview]
width = 48
[farm]
threads = 1
time_limit = 20
max_jobs = 2
array_size = 2
"""


def caches(folder):
    files = [path for path in folder.rglob("*") if path.suffix in (".vdb", ".png", ".usda")]
    return {path.relative_to(folder): path.read_bytes() for path in files if ".fx" not in path.parts}


class Farm(unittest.TestCase):
    def setUp(self):
        self.folder = common.scratch(self)
        (self.folder / "shot.ini").write_text(SHOT)

    def fx(self, *arguments, status=0):
        done = subprocess.run(
            [common.FX, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=900, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def wait_for_an_empty_queue(self):
        for _ in range(900):
            if not common.run("squeue", "--me", "--noheader"):
                return
            time.sleep(1)
        self.fail("jobs are left in the queue")

    def test_a_failed_cluster_is_named_and_then_runs_alone(self):
        self.fx("run", "shot.ini", "-o", "whole", "--threads", "1")
        clusters = sorted(path.name for path in (self.folder / "whole/clusters").iterdir())
        self.assertGreater(len(clusters), 2, "they need more than one array")
        out = self.folder / 'it\'s "100%j" $HOME #1'
        obstacle = out / "clusters" / clusters[1]
        obstacle.parent.mkdir(parents=True)
        obstacle.write_text("a file, where the cluster's folder should be")
        farm = ["farm", "shot.ini", "-o", out.name, "--submit"]

        said = self.fx(*farm, status=1)
        log = out / f"farm/logs/cluster.{clusters[1]}.log"
        self.assertIn(f"cluster {clusters[1]} failed (FAILED); its log is {log}\n", said)
        self.assertEqual(said.count("its log is"), 1)
        self.assertIn("Not a directory", log.read_text())
        self.assertFalse((out / "shot.usda").exists())
        self.wait_for_an_empty_queue()

        obstacle.unlink()
        logs = {path: path.read_text() for path in log.parent.glob("*.log")}
        self.fx(*farm)
        again = {path.stem for path in log.parent.glob("*.log") if logs.get(path) != path.read_text()}
        self.assertEqual(again - {"slurm"}, {log.stem, "join"})
        self.assertTrue(caches(out) == caches(self.folder / "whole"), "the caches equal fx run's")
        self.assertIn("Nothing is missing", self.fx(*farm))
        self.assertEqual(json.loads((out / "farm/tasks.json").read_text())["tasks"], [])

    def test_submitting_by_hand_from_a_path_that_no_directive_can_hold(self):
        out = self.folder / "a\\b %j\r\n#PBS c"
        self.fx("farm", "shot.ini", "-o", out, "--frames", "6")
        self.assertIn("join.sh is job", common.run(out / "farm/submit.sh"))
        self.wait_for_an_empty_queue()
        self.assertTrue((out / "farm/logs/slurm.log").exists())
        self.assertIn("Nothing is missing", self.fx("farm", "shot.ini", "-o", out, "--frames", "6"))

    def test_too_much_memory_is_refused(self):
        said = self.fx("farm", "shot.ini", "--submit", "--set", "farm.memory_factor=100000", status=1)
        self.assertIn("sbatch refused shared.sh", said)


if __name__ == "__main__":
    unittest.main()
