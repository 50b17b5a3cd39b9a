"""OpenVDB takes what fx surface writes for a level set."""

import unittest

import common
import numpy as np
import pyopenvdb
import surface_scene as ball


class LevelSet(unittest.TestCase):
    def mesh(self, empty=False):
        folder = common.scratch(self)
        ball.write_ball(folder / "in.ply", 1, empty)
        common.fx("surface", folder / "in.ply", "-o", folder / "out.vdb")
        return {grid.name: grid for grid in pyopenvdb.readAll(str(folder / "out.vdb"))[0]}

    def test_it_holds_distances_in_a_narrow_band(self):
        grids = self.mesh()
        grid = grids["surface"]
        voxel = grid.transform.voxelSize()[0]
        self.assertEqual(grid.gridClass, pyopenvdb.GridClass.LEVEL_SET)
        self.assertAlmostEqual(grid.background, 3 * voxel, places=6)
        middle = grid.transform.worldToIndexCellCentered(ball.centre(1).tolist())
        self.assertEqual(grid.getConstAccessor().probeValue(middle), (-grid.background, False))

        points, quads = grid.convertToQuads()
        radii = np.linalg.norm(points - ball.centre(1), axis=1)
        self.assertLess(np.abs(radii - ball.RADIUS).max(), ball.SPACING / 2)
        self.assertEqual(len(points) - len(quads), 2)  # one closed shell with no handles

        lo = np.array(middle) - 32
        values = np.zeros((64, 64, 64), np.float32)
        grid.copyToArray(values, lo.tolist())
        slopes = np.linalg.norm(np.gradient(values, voxel), axis=0)[np.abs(values) < 1.9 * voxel]
        self.assertLess(np.abs(slopes - 1).mean(), 0.02)
        self.assertLess(slopes.max(), 1.05)  # at a crease it is less than 1
        self.assertEqual(grid.activeVoxelCount(), np.count_nonzero(np.abs(values) < grid.background))

        self.assertEqual(grids["vel"].activeVoxelCount(), grid.activeVoxelCount())
        np.testing.assert_allclose(grids["vel"].evalMinMax(), [[ball.SPEED, 0, 0]] * 2, atol=1e-5)
        np.testing.assert_allclose(grids["heat"].evalMinMax(), [-ball.RADIUS, ball.RADIUS], atol=0.08)

    def test_no_particles_give_an_empty_one(self):
        grid = self.mesh(empty=True)["surface"]
        self.assertEqual((grid.gridClass, grid.activeVoxelCount()), (pyopenvdb.GridClass.LEVEL_SET, 0))
