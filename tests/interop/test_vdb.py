"""OpenVDB reads our volumes, with the right values in the right place."""

import itertools
import unittest

import common
import numpy as np
import pyopenvdb
import scene

CELLS = np.array(list(itertools.product(range(-24, 24), repeat=3)))
CENTRES = (CELLS + 0.5) * scene.CELL


def voxels_at(grid, points):
    """The indices of the voxels whose centres are at these points of the file."""
    origin = np.array(grid.transform.indexToWorld((0, 0, 0)))
    axes = (np.array([grid.transform.indexToWorld(tuple(1024 * e)) for e in np.eye(3)]) - origin) / 1024
    indices = (points - origin) @ np.linalg.inv(axes)
    np.testing.assert_allclose(indices, indices.round(), rtol=0, atol=1e-4)
    return indices.round().astype(int)


def probe(grid, points):
    """The values at these points, and whether each is active."""
    accessor = grid.getConstAccessor()
    values, active = zip(
        *(accessor.probeValue(index) for index in voxels_at(grid, points).tolist()), strict=True
    )
    return np.array(values), np.array(active)


class Volumes(unittest.TestCase):
    def write(self, matrix, half=False):
        path = common.scratch(self) / "a.vdb"
        common.driver("vdb", path, int(half), scene.argument(matrix))
        return {grid.name: grid for grid in pyopenvdb.readAll(str(path))[0]}

    def check(self, matrix, half):
        grids, points = self.write(matrix, half), scene.to_file(matrix, CENTRES)
        scale = np.linalg.norm(matrix[0, :3])
        tolerance = {"rtol": 5e-4 if half else 1e-6, "atol": 2e-6 * scale}
        smoky = scene.puff(CENTRES) > 0

        density, active = probe(grids["density"], points)
        np.testing.assert_allclose(density, scene.puff(CENTRES), **tolerance)
        np.testing.assert_array_equal(active, smoky)
        self.assertEqual(grids["density"].activeVoxelCount(), smoky.sum())

        velocity, active = probe(grids["vel"], points)
        np.testing.assert_array_equal(active, scene.dilated(smoky.reshape(48, 48, 48), 2).ravel())
        np.testing.assert_allclose(
            velocity[active], scene.breeze(CENTRES[active]) @ matrix[:, :3].T, **tolerance
        )
        self.assertFalse(velocity[~active].any())

        distance, active = probe(grids["surface"], points)
        np.testing.assert_allclose(distance, scene.ball(CENTRES) * scale, **tolerance)
        np.testing.assert_array_equal(active, abs(scene.ball(CENTRES)) < 3 * scene.CELL)
        return grids

    def test_y_up(self):
        self.check(scene.Y_UP, half=False)

    def test_ten_kilometres_out_in_halves(self):
        self.check(scene.Y_UP_FAR, half=True)

    def test_z_up_in_centimetres_has_a_plain_transform(self):
        for grid in self.check(scene.Z_UP_CENTIMETRES_FAR, half=False).values():
            self.assertEqual(grid.transform.typeName, "UniformScaleTranslateMap")
            self.assertEqual(grid.transform.voxelSize(), (12.5, 12.5, 12.5))

    def test_turned(self):
        self.check(scene.TURNED, half=True)

    def test_metadata(self):
        grids = self.write(scene.Z_UP_CENTIMETRES_FAR, half=True)
        classes = {name: grid.gridClass for name, grid in grids.items()}
        self.assertEqual(
            classes, {"density": "fog volume", "vel": "unknown", "surface": "level set", "empty": "unknown"}
        )
        self.assertEqual(grids["vel"].vectorType, "contravariant relative")
        self.assertEqual(grids["empty"].activeVoxelCount(), 0)
        for grid in grids.values():
            self.assertTrue(grid.saveFloatAsHalf)
            self.assertEqual(grid["file_voxel_count"], grid.activeVoxelCount())
            self.assertEqual(
                (grid["file_bbox_min"], grid["file_bbox_max"]), grid.evalActiveVoxelBoundingBox()
            )
