"""The MPI example under Open MPI, over shared memory and loopback alone. OpenVDB joins the slabs."""

import json
import unittest

import common
import numpy as np
import pyopenvdb

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
SETTINGS = {
    "plm": "isolated",  # starts nothing on another machine
    "oob_tcp_if_include": "lo",
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",  # containers forbid the others
    "mpi_yield_when_idle": "1",
}


class Slabs(unittest.TestCase):
    def simulate(self, program, slabs):
        folder = common.scratch(self)
        settings = [word for pair in SETTINGS.items() for word in ("--mca", *pair)]
        report = json.loads(common.run(*MPIRUN, *settings, "-n", slabs, program, folder))
        parts = np.zeros((slabs, 32, 64, 32), np.float32)
        for rank, part in enumerate(parts):
            pyopenvdb.read(str(folder / f"slab.{rank}.vdb"), "density").copyToArray(part, ijk=(-16, -8, -16))
        self.assertTrue(parts.any(axis=(1, 2, 3)).all(), "smoke reaches every slab")
        self.assertEqual((parts > 0).sum(axis=0).max(), 1, "no cell is in two slabs")
        return report, parts.sum(axis=0)

    def test_two_and_four_processes_equal_one(self):
        program = common.scratch(self) / "slabs"
        warnings = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
        common.run("mpicc", "-O2", *warnings, "examples/mpi/slabs.c", "-lm", "-o", program)
        whole, density = self.simulate(program, 1)
        self.assertAlmostEqual(density.sum() * 0.04**3, whole["mass"], places=4)
        for slabs in (2, 4):
            report, joined = self.simulate(program, slabs)
            self.assertLess(np.abs(joined - density).max(), 1e-3 * density.max())
            self.assertAlmostEqual(
                report["iterations"], whole["iterations"], delta=0.03 * whole["iterations"]
            )
            self.assertLess(report["cells"], whole["cells"] * (1 / slabs + 0.15))
