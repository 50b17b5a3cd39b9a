"""OpenVDB reads a race's clusters at their own resolutions, and a close-up that lies and moves with its car."""

import csv
import json
import unittest

import common
import numpy as np
import pyopenvdb

FRAME = 24
UNIT = 0.01  # drive.usda is y up, in centimetres


def voxels(grid):
    """The places and values of its active voxels."""
    active = list(grid.citerOnValues())
    places = [grid.transform.indexToWorld(voxel.min) for voxel in active]
    return np.array(places), np.array([voxel.value for voxel in active]), [voxel.min for voxel in active]


class Race(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = common.lasting_scratch() / "race"
        common.run_coarse_race(cls.folder, FRAME)
        cls.report = json.loads((cls.folder / "report.json").read_text())

    def test_clusters_have_their_own_voxels_and_add_up_to_the_report(self):
        mass, sizes = 0, set()
        for cluster in self.report["clusters"]:
            if cluster["last_frame"] != FRAME:
                continue
            path = str(self.folder / "clusters" / cluster["id"] / f"dust.{FRAME:04}.vdb")
            density, vel = pyopenvdb.read(path, "density"), pyopenvdb.read(path, "vel")
            size = density.transform.voxelSize()[0] * UNIT
            self.assertAlmostEqual(size, cluster["cell_size"], places=5)
            self.assertGreaterEqual(vel.activeVoxelCount(), density.activeVoxelCount())
            mass += voxels(density)[1].sum() * size**3
            sizes.add(cluster["cell_size"])
        self.assertGreater(len(sizes), 1)
        self.assertAlmostEqual(mass / self.report["frames"][-1]["clusters"]["dust"]["mass"], 1, delta=0.03)

    def test_the_close_up_lies_behind_its_car_and_its_dust_lags(self):
        table = common.fx("wheels", "examples/shots/race.ini", "--set", f"shot.input={self.report['input']}")
        rows = [row for row in csv.DictReader(table.splitlines()) if int(row["frame"]) == FRAME]
        wheels = {row["wheel"]: np.array([row["x"], row["y"], row["z"]], float) for row in rows}
        rear, front = ((wheels[f"1/{axle}L"] + wheels[f"1/{axle}R"]) / 2 for axle in "RF")
        forward = (front - rear) / np.linalg.norm(front - rear)
        path = str(self.folder / f"dust_closeup.{FRAME:04}.vdb")
        places, density, indices = voxels(pyopenvdb.read(path, "density"))
        offset = (np.average(places, axis=0, weights=density) - rear) * UNIT
        self.assertLess(np.linalg.norm(offset), 2)
        self.assertLess(offset @ forward, 0.5)
        self.assertGreater(offset[1], 0)
        vel = pyopenvdb.read(path, "vel").getConstAccessor()
        drift = np.average([vel.getValue(index) for index in indices], axis=0, weights=density) * UNIT
        self.assertLess(abs(drift @ forward), 0.7 * float(rows[0]["speed"]))
