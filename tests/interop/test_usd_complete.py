"""Every example shot's shot.usda is all that a renderer needs: bounds, velocities, materials, a set, lights and a camera."""

import json
import unittest
from pathlib import Path

import numpy as np
from common import ROOT, fx, run, scratch, tool
from pxr import Usd, UsdGeom, UsdLux, UsdRender, UsdShade, UsdVol

SHOTS = ROOT / "examples/shots"
# Enough frames for each of its effects to have begun, and more keys.
LONGER = {
    "beach": (8, "wraps.wheel_wraps=yes", "wraps.resolution=16"),
    "derby": (3, "crowd.count=3", "shot.warm_up=4"),
    "derez": (20,),
    "dump": (3, "shot.start=70", "trash.gain=0.1"),
    "wake": (12,),
}
MAY_BE_EMPTY = {"trash_shreds", "fire"}


def run_shot(name, folder, frames, *keys, more=()):
    keys = ("shot.quality=0.25", "preview.enabled=no", "output.ply=no", *keys)
    sets = [word for key in keys for word in ("--set", key)]
    fx("run", SHOTS / f"{name}.ini", "-o", folder, "--frames", frames, "--threads", 1, *sets, *more)
    return Usd.Stage.Open(str(folder / "shot.usda"))


def drawn(root, time):
    """The meshes, points, instancers and volumes under a prim that show at a time."""
    prims = iter(Usd.PrimRange(root, Usd.TraverseInstanceProxies()))
    for prim in prims:
        if prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer):
            prims.PruneChildren()
            if UsdGeom.Imageable(prim).ComputeVisibility(time) != "invisible":
                yield prim


def values(prim, name, time):
    return np.array(prim.GetAttribute(name).Get(time), dtype=float)


def placed(points, matrix):
    matrix = np.array(matrix)
    return np.array(points).reshape(-1, 3) @ matrix[:3, :3] + matrix[3, :3]


def world_points(prim, time):
    return placed(values(prim, "points", time), UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(time))


def upright_points(prim, time):
    """In metres, with y up."""
    stage = prim.GetStage()
    axes = [1, 2, 0] if UsdGeom.GetStageUpAxis(stage) == "Z" else [0, 1, 2]
    return world_points(prim, time)[:, axes] * UsdGeom.GetStageMetersPerUnit(stage)


def heights_over(prim, x, z, time):
    """Where an upright line meets a mesh of triangles."""
    corners = upright_points(prim, time)[values(prim, "faceVertexIndices", time).astype(int).reshape(-1, 3)]
    a = corners[:, :, [0, 2]] - (x, z)
    b, c = np.roll(a, -1, axis=1), np.roll(a, -2, axis=1)
    weights = b[:, :, 0] * c[:, :, 1] - b[:, :, 1] * c[:, :, 0]
    met = (weights > 0).all(1) | (weights < 0).all(1)
    return list((weights * corners[:, :, 1])[met].sum(1) / weights[met].sum(1))


def material_of(prim):
    return UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]


class Complete(unittest.TestCase):
    def check_extent(self, prim, time, lows, highs):
        lo, hi = values(prim, "extent", time)
        slack = 1e-5 * (1 + np.abs(hi).max())
        self.assertTrue((lows >= lo - slack).all() and (highs <= hi + slack).all(), prim)
        self.assertTrue(np.allclose([lows.min(0), highs.max(0)], [lo, hi], atol=0.5 * (hi - lo).max()), prim)

    def check_surface(self, prim, time):
        """It has a UsdPreviewSurface, and every primvar which that reads."""
        material = material_of(prim)
        self.assertEqual(material.ComputeSurfaceSource()[0].GetShaderId(), "UsdPreviewSurface", prim)
        for child in material.GetPrim().GetChildren():
            if name := UsdShade.Shader(child).GetInput("varname"):
                primvar = UsdGeom.PrimvarsAPI(prim).GetPrimvar(name.Get())
                each = {"vertex": "points", "uniform": "faceVertexCounts"}[primvar.GetInterpolation()]
                self.assertEqual(len(primvar.Get(time)), len(values(prim, each, time)), prim)
        for subset in UsdShade.MaterialBindingAPI(prim).GetMaterialBindSubsets():
            self.assertTrue(material_of(subset.GetPrim()).ComputeSurfaceSource()[0], subset)

    def check_points(self, prim, time, moves):
        points = values(prim, "points", time)
        if len(points) == 0:
            return 0
        radii = values(prim, "widths", time)[:, None] / 2 if prim.IsA(UsdGeom.Points) else 0
        self.check_extent(prim, time, points - 0.999 * radii, points + 0.999 * radii)
        self.check_surface(prim, time)
        if moves:
            # Through the clips too, it goes on by its velocities, and is not blended with the next frame.
            step = 0.4 / prim.GetStage().GetTimeCodesPerSecond() * values(prim, "velocities", time)
            later = UsdGeom.PointBased(prim).ComputePointsAtTime(time + 0.4, time)
            np.testing.assert_allclose(later, points + step, rtol=1e-5, atol=1e-5, err_msg=str(prim))
        return len(points)

    def check_instances(self, prim, time):
        instancer = UsdGeom.PointInstancer(prim)
        shapes = values(prim, "protoIndices", time).astype(int)
        if len(shapes) == 0:
            return 0
        prototypes = [prim.GetStage().GetPrimAtPath(p) for p in instancer.GetPrototypesRel().GetTargets()]
        meshes = {i: values(prototypes[i], "points", time) for i in set(shapes)}
        for i in list(meshes)[:20]:
            self.check_points(prototypes[i], time, moves=False)
        now, later = (
            np.array(instancer.ComputeInstanceTransformsAtTime(t, time)) for t in (time, time + 0.4)
        )
        points = np.concatenate([placed(meshes[i], matrix) for i, matrix in zip(shapes, now)])
        self.check_extent(prim, time, points, points)

        seconds = 0.4 / prim.GetStage().GetTimeCodesPerSecond()
        np.testing.assert_allclose(
            later[:, 3, :3] - now[:, 3, :3], seconds * values(prim, "velocities", time), atol=1e-4
        )
        turns = np.linalg.inv(now[:, :3, :3]) @ later[:, :3, :3]
        spins = np.radians(values(prim, "angularVelocities", time))
        cosines = (np.trace(turns, axis1=1, axis2=2) - 1) / 2
        np.testing.assert_allclose(cosines, np.cos(seconds * np.linalg.norm(spins, axis=1)), atol=0.01)
        np.testing.assert_allclose(
            np.einsum("ni,nij->nj", spins, turns), spins, atol=0.01 * np.abs(spins).max()
        )
        return len(shapes)

    def check_volume(self, prim, time):
        material = material_of(prim)
        self.assertEqual(material.ComputeVolumeSource("mtlx")[0].GetShaderId(), "ND_volume")
        for node in material.GetPrim().GetAllChildren():
            for each in UsdShade.Shader(node).GetInputs():
                self.assertTrue(each.GetValueProducingAttributes(), each.GetAttr())
        self.assertGreater(material.GetInput("extinction").Get(), 0)
        fields = UsdVol.Volume(prim).GetFieldPaths()
        self.assertTrue(material.GetInput("glow").Get() == 0 or "temperature" in fields)
        grids = {}
        for name, path in fields.items():
            field = UsdVol.OpenVDBAsset.Get(prim.GetStage(), path)
            listed = json.loads(fx("info", field.GetFilePathAttr().Get(time).resolvedPath))["grids"]
            grids[name] = {grid["name"]: grid for grid in listed}[field.GetFieldNameAttr().Get()]
        self.assertEqual(grids[material.GetInput("velocityField").Get()]["type"], "vec3s")
        boxes = np.array([[g["min"], g["max"]] for g in grids.values() if g["active_voxels"]])
        if len(boxes):
            self.check_extent(prim, time, boxes[:, 0], boxes[:, 1])
        return grids["density"]["active_voxels"]

    def check_effect(self, prim, time):
        """Returns how much of it there is."""
        if prim.GetName() != "patch":  # a tread's has its tile's own material, and lies still
            self.assertEqual(material_of(prim).GetPath().GetParentPath(), "/fx/materials", prim)
        if prim.IsA(UsdVol.Volume):
            return self.check_volume(prim, time)
        if prim.IsA(UsdGeom.PointInstancer):
            return self.check_instances(prim, time)
        return self.check_points(prim, time, moves=prim.GetName() != "patch")

    def check_camera(self, stage):
        settings = UsdRender.Settings.GetStageRenderSettings(stage)
        camera = UsdGeom.Camera.Get(stage, settings.GetCameraRel().GetTargets()[0])
        width, height = settings.GetResolutionAttr().Get()
        lens = camera.GetCamera(stage.GetStartTimeCode())
        self.assertAlmostEqual(width / height, lens.aspectRatio, delta=0.02)
        self.assertEqual((camera.GetShutterOpenAttr().Get(), camera.GetShutterCloseAttr().Get()), (0, 0.5))
        for prim in drawn(stage.GetPrimAtPath("/set"), stage.GetStartTimeCode()):
            offsets = world_points(prim, stage.GetStartTimeCode()) - lens.frustum.position
            self.assertLess(np.linalg.norm(offsets, axis=1).max(), lens.clippingRange.max)
        self.assertTrue(
            UsdLux.DistantLight.Get(stage, "/set/sun") and UsdLux.DomeLight.Get(stage, "/set/sky")
        )

    def check_pit(self, stage, time):
        """In the middle of the mud, the ground and the tread's patches lie deep; and the ground has no gap."""
        mud = stage.GetPrimAtPath("/fx/mud")
        x, _, z = np.median(upright_points(mud, time), axis=0) + 0.003
        grounds = [
            prim
            for prim in drawn(stage.GetPseudoRoot(), time)
            if prim.GetName() == "patch" or material_of(prim).GetPrim().GetName() == "ground"
        ]
        middle = [y for prim in grounds for y in heights_over(prim, x, z, time)]
        self.assertLess(max(middle), np.mean(heights_over(mud, x, z, time)))
        for step in np.arange(0.1, 12, 0.37):
            self.assertTrue(
                any(
                    heights_over(prim, x + step, z + step / 3, time)
                    for prim in grounds
                    if prim.GetName() != "patch"
                )
            )

    def check_shot(self, name):
        folder = scratch(self)
        stage = run_shot(name, folder, *LONGER.get(name, (10,)))
        self.assertEqual(run(tool("usdchecker"), "--strict", folder / "shot.usda").strip(), "Success!")
        self.check_camera(stage)
        first, last = int(stage.GetStartTimeCode()), int(stage.GetEndTimeCode())
        amounts = {}
        for time in (first, (first + last) // 2, last):
            for prim in drawn(stage.GetPrimAtPath("/fx"), time):
                kind = material_of(prim).GetPrim().GetName()
                amounts[kind] = amounts.get(kind, 0) + self.check_effect(prim, time)
            for prim in drawn(stage.GetPrimAtPath("/set"), time):
                self.assertGreater(self.check_points(prim, time, moves=False), 0)
        empty = {kind for kind, amount in amounts.items() if amount == 0}
        self.assertTrue(amounts and empty <= (MAY_BE_EMPTY if name == "dump" else set()), amounts)
        if stage.GetPrimAtPath("/fx/mud"):
            self.check_pit(stage, last)

    def test_every_shot(self):
        for path in sorted(SHOTS.glob("*.ini")):
            with self.subTest(path.stem):
                self.check_shot(path.stem)


WALL = """
def Xform "{root}" (instanceable = true
    references = </Kit>) {{}}
class Xform "Kit" {{
    def Mesh "wall" {{ {square} }}
    def Mesh "sign" {{ {square} }}
}}
def Mesh "flag" {{ {square}
    token visibility.timeSamples = {{1: "inherited", 4: "invisible", 6: "inherited"}}
    point3f[] points.timeSamples = {{1: [(0,3,0), (0,3,1), (0,4,1), (0,4,0)], 9: [(0,3,0), (8,3,1), (8,4,1), (0,4,0)]}}
}}
"""
SQUARE = """point3f[] points = [(9,0,0), (9,0,1), (9,1,1), (9,1,0)]
    int[] faceVertexCounts = [4]
    int[] faceVertexIndices = [0,1,2,3]
"""


class Set(unittest.TestCase):
    def names(self, stage):
        return sorted(
            str(prim.GetPath()) for prim in drawn(stage.GetPseudoRoot(), 2) if prim.IsA(UsdGeom.Mesh)
        )

    def write_input(self, folder, root):
        path = folder / "input.usda"
        header = '#usda 1.0\n(\nmetersPerUnit = 1\nupAxis = "Y"\nstartTimeCode = 1\nendTimeCode = 24\n)\n'
        path.write_text(
            f'{header}def "Car" (references = @{SHOTS / "car.usda"}@) {{}}\n'
            + WALL.format(root=root, square=SQUARE)
        )
        return path

    def test_it_moves_as_the_input_does_through_the_shutter(self):
        folder = scratch(self)
        path = self.write_input(folder, "Yard")
        stage = run_shot("dust", folder / "out", 8, "vehicle.parts=/Car/*", more=("--input", path))
        source = Usd.Stage.Open(str(path))
        own = list(drawn(source.GetPseudoRoot(), 1))
        copies = [prim for prim in drawn(stage.GetPrimAtPath("/set"), 1) if prim.GetName() != "plane"]
        self.assertEqual([p.GetName() for p in own], [p.GetName().rsplit("_", 1)[0] for p in copies])
        self.assertEqual(
            [UsdGeom.Imageable(copies[-1]).ComputeVisibility(t) for t in (3, 5, 6)],
            ["inherited", "invisible", "inherited"],
        )
        for time in (1, 7.125, 7.5, 8.4):
            for a, b in zip(own, copies):
                np.testing.assert_allclose(
                    world_points(b, time), world_points(a, time), atol=0.012, err_msg=str(b)
                )

    def test_with_the_input_nothing_shows_twice(self):
        for root in ("Yard", "set"):
            folder = scratch(self)
            more = ("--input", self.write_input(folder, root))
            keys = ("vehicle.parts=/Car/*", "preview.hide=*/sign")
            alone = self.names(run_shot("dust", folder / "a", 2, *keys, more=more))
            both = self.names(run_shot("dust", folder / "b", 2, *keys, "output.with_input=yes", more=more))
            self.assertEqual(len(both), len(alone))
            self.assertIn(f"/{root}/wall", both)
            self.assertFalse([name for name in alone + both if "sign" in name])
            self.assertEqual([Path(name).name for name in both if "shell" in name], ["shell"])

    def test_what_the_shot_moves_is_shown_only_as_moved(self):
        self.assertEqual(
            self.names(run_shot("wake", scratch(self), 2, "output.with_input=yes")), ["/fx/hull", "/fx/water"]
        )
        self.assertEqual(
            self.names(run_shot("derez", scratch(self), 2, "output.with_input=yes")),
            ["/fx/derez_intact", "/set/plane"],
        )
        race = run_shot("race", scratch(self), 2, "output.with_input=yes", "shot.warm_up=0")
        self.assertTrue(all(name.startswith("/set/") for name in self.names(race)))
        # A crowd's rims ride in their tyres.
        wheels = [
            prim for prim in race.GetPrimAtPath("/set").GetChildren() if prim.GetName().startswith("tyre")
        ]
        self.assertEqual(len(wheels), 24)
        for wheel in wheels:
            tyre, rim = (world_points(prim, 2.5).mean(0) for prim in wheel.GetChildren())
            self.assertLess(np.linalg.norm(tyre - rim), 0.12)


if __name__ == "__main__":
    unittest.main()
