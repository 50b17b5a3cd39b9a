"""fx sweeten takes caches as other programs lay them out, and OpenVDB reads what it makes of them."""

import subprocess
import unittest

import common
import numpy as np
import pyopenvdb

CELL = 0.1
WIND = np.array([3.0, 0, 0])


def smoke(points):
    return np.clip(2 - 3.5 * np.linalg.norm(points, axis=-1), 0, 1)


def flow(points):
    return WIND + np.sin(9 * np.roll(points, -1, -1)) + np.cos(8 * np.roll(points, -2, -1))


def lattice(size=CELL, offset=0.0, axes=None):
    """OpenVDB's matrix, whose rows are where the indices' axes and origin go."""
    matrix = np.eye(4)
    matrix[:3, :3] = size * (np.eye(3) if axes is None else axes)
    matrix[3, :3] = offset
    return matrix


def places(matrix, lo, shape):
    return (np.moveaxis(np.indices(shape), 0, -1) + lo) @ matrix[:3, :3] + matrix[3, :3]


def grid_of(name, function, matrix=None, vector=False, reach=1.3):
    """A function of position, sampled round the origin."""
    matrix = lattice() if matrix is None else matrix
    inverse = np.linalg.inv(matrix)
    half = np.ceil(reach * np.linalg.norm(inverse[:3, :3], axis=0)).astype(int)
    lo = inverse[3, :3].round().astype(int) - half
    grid = pyopenvdb.Vec3SGrid() if vector else pyopenvdb.FloatGrid()
    values = function(places(matrix, lo, 2 * half + 1))
    grid.copyFromArray(np.ascontiguousarray(values, np.float32), lo.tolist())
    grid.name, grid.transform = name, pyopenvdb.createLinearTransform(matrix.tolist())
    return grid


def matrix_of(grid):
    origin = np.array(grid.transform.indexToWorld((0, 0, 0)))
    axes = [np.array(grid.transform.indexToWorld(tuple(e))) - origin for e in np.eye(3)]
    return lattice(1, origin, np.array(axes))


def sample(grid):
    """The nearest voxels to fixed points in and round the smoke."""
    points = np.random.default_rng(1).uniform(-0.7, 0.7, (4000, 3))
    accessor = grid.getConstAccessor()
    return np.array([accessor.getValue(grid.transform.worldToIndexCellCentered(p)) for p in points.tolist()])


def likeness(a, b):
    return np.corrcoef(a, b)[0, 1]


def on_faces(points, axis):
    return flow(points - CELL / 2 * np.eye(3)[axis])[..., axis]


class Sweeten(unittest.TestCase):
    def setUp(self):
        self.folder = common.scratch(self)

    def sweeten(self, grids, *options):
        pyopenvdb.write(str(self.folder / "in.vdb"), grids)
        common.fx("sweeten", self.folder / "in.vdb", "-o", self.folder / "out.vdb", *options)
        return self.read("out.vdb")

    def read(self, name):
        return {grid.name: grid for grid in pyopenvdb.readAll(str(self.folder / name))[0]}

    def detail(self, grids, *options):
        """What sweetening adds to the smoke."""
        return sample(self.sweeten(grids, *options)["density"]) - sample(
            grid_of("", smoke, lattice(CELL / 4))
        )

    def test_every_layout_of_velocity_gives_the_same_detail(self):
        density = grid_of("density", smoke)
        expected = self.detail([density, grid_of("vel", flow, vector=True)])
        self.assertGreater(expected.std(), 0.1)
        staggered = grid_of(
            "velocity", lambda p: np.stack([on_faces(p, a) for a in range(3)], -1), vector=True
        )
        staggered.gridClass = pyopenvdb.GridClass.STAGGERED
        halves = grid_of("v", flow, vector=True)
        halves.saveFloatAsHalf = True
        turned = np.array([[0.6, 0.8, 0], [0, 0, 1], [0.8, -0.6, 0]])

        def scalars(names):
            return [
                grid_of(name, lambda p, a=a: flow(p)[..., a], lattice(offset=-CELL / 2 * np.eye(3)[a]))
                for a, name in enumerate(names)
            ]

        layouts = {
            "staggered": ([staggered], [], 0.99),
            "half": ([halves], [], 0.999),
            "finer and turned": ([grid_of("Vel", flow, lattice(0.06, 0.013, turned), True)], [], 0.99),
            "coarser": ([grid_of("vel", flow, lattice(0.15, 0.04), True)], [], 0.95),
            "scalars on faces": (scalars(["vel.x", "vel.y", "vel.z"]), [], 0.99),
            "named": (scalars("abc"), ["--velocity", "a,b,c"], 0.99),
        }
        for name, (grids, options, least) in layouts.items():
            with self.subTest(name):
                self.assertGreater(likeness(self.detail([density, *grids], *options), expected), least)

    def test_sheared_voxels_stay_sheared_and_in_place(self):
        axes = np.array([[0.6, 0.8, 0.1], [0, 0.1, -1.2], [0.7, -0.5, 0]])
        velocity = grid_of("vel", flow, vector=True)
        expected = self.detail([grid_of("density", smoke), velocity])
        found = self.detail([grid_of("density", smoke, lattice(CELL, 5.03, axes)), velocity])
        self.assertGreater(likeness(found, expected), 0.85)
        np.testing.assert_allclose(
            matrix_of(self.read("out.vdb")["density"])[:3, :3], axes * CELL / 2, atol=1e-7
        )

    def test_colour_and_temperature_follow_and_other_grids_are_kept(self):
        density = grid_of("density", smoke)
        density.gridClass, density.saveFloatAsHalf = pyopenvdb.GridClass.FOG_VOLUME, True
        mask = pyopenvdb.BoolGrid()
        mask.name, mask["note"] = "mask", "mine"
        mask.fill((0, 0, 0), (9, 9, 9), True)
        frustum = grid_of("seen", smoke)
        frustum.transform = pyopenvdb.createFrustumTransform((0, 0, 0), (9, 9, 9), 0.5, 2)
        instance = density.copy()
        instance.name = "twin"
        kept = [mask, frustum, instance, grid_of("vel", flow, vector=True)]
        heat = grid_of("temperature", lambda p: 100 * smoke(p), lattice(0.12, 0.02))
        colour = grid_of("Cd", lambda p: smoke(p)[..., None] * [1, 0.5, 0.25], vector=True)
        made = self.sweeten([density, heat, colour, *kept])

        self.assertEqual((made["density"].gridClass, made["density"].saveFloatAsHalf), ("fog volume", True))
        self.assertEqual(made["Cd"].vectorType, "invariant")
        fine = sample(made["density"])
        np.testing.assert_allclose(sample(made["Cd"]), fine[:, None] * [1, 0.5, 0.25], atol=2e-3)
        self.assertGreater(likeness(sample(made["temperature"]), fine), 0.99)
        self.assertEqual(made["mask"]["note"], "mine")
        for grid in [self.read("in.vdb")[grid.name] for grid in kept]:
            copy = made[grid.name]
            self.assertEqual(copy.transform, grid.transform)
            self.assertEqual([v.value for v in copy.citerOnValues()], [v.value for v in grid.citerOnValues()])

    def test_a_container_that_starts_empty_and_resizes_changes_nothing(self):
        nothing = pyopenvdb.FloatGrid()
        nothing.name = "density"
        for name, shifts in (("still", (0, 0)), ("resized", (0, 0.7))):
            pyopenvdb.write(str(self.folder / f"{name}.1.vdb"), [nothing])
            for frame, shift in enumerate(shifts, 2):
                matrix = lattice(offset=shift)
                grids = [grid_of("density", smoke, matrix), grid_of("vel", flow, matrix, True)]
                pyopenvdb.write(str(self.folder / f"{name}.{frame}.vdb"), grids)
            options = ["--method", "wavelet", "--cell-size", 0.05, "--steps", 1]
            common.fx(
                "sweeten", self.folder / f"{name}.#.vdb", "-o", self.folder / f"{name}-out.#.vdb", *options
            )
        self.assertEqual(self.read("resized-out.1.vdb")["density"].activeVoxelCount(), 0)
        still, resized = (sample(self.read(f"{name}-out.3.vdb")["density"]) for name in ("still", "resized"))
        self.assertGreater(still.max(), 0.9)
        np.testing.assert_allclose(resized, still, atol=1e-3)

    def test_a_nan_is_named(self):
        velocity = grid_of("vel", flow, vector=True)
        velocity.getAccessor().setValueOn((0, 0, 0), (0, float("nan"), 0))
        pyopenvdb.write(str(self.folder / "in.vdb"), [grid_of("density", smoke), velocity])
        command = [common.FX, "sweeten", "in.vdb", "-o", "out.vdb"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn('in.vdb: grid "vel": it holds a NaN', done.stderr)
