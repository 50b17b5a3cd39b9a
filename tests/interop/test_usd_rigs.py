"""One drive, rigged in many ways, must give the same wheels.

`python3 test_usd_rigs.py FOLDER` saves the rigs there, to look at.
"""

import csv
import sys
import unittest
from dataclasses import dataclass
from pathlib import Path

from common import fx, input_path, scratch
from pxr import Gf, Usd, UsdGeom

FRAMES = range(1, 98)
PHASES = [*range(1, 20), *range(21, 43), *range(51, 66), *range(74, 94)]
WHEELS = ("FL", "FR", "RL", "RR")
RADIUS = 55.118  # cm, like all lengths in the source
NAMES = {
    "plain": {"body": "body", **{wheel: f"wheel_{wheel}" for wheel in WHEELS}},
    "meaningless": {"body": "polySurface3", "FL": "n7", "FR": "pCube1", "RL": "a", "RR": "n12"},
    "misleading": {"body": "wheel_FL", "FL": "tyre_rear_right", "FR": "ground", "RL": "body", "RR": "door"},
}
DOUBLE = UsdGeom.XformOp.PrecisionDouble


@dataclass
class Rig:
    keys: str = "euler"  # or "quaternion", "matrix", or "world" for matrices with no hierarchy
    up: str = "Y"
    metres_per_unit: float = 0.01
    first_frame: int = 1
    frame_rate: float = 24
    frames_per_source_frame: int = 1  # with the frame rate, this sets how fast the drive plays
    codes_per_frame: int = 1
    heading: float = 0  # degrees
    place: tuple = (0, 0, 0)  # m, with y up
    front_size: float = 1
    rear_size: float = 1
    names: str = "plain"
    modelled_in_place: bool = False  # a wheel's origin is the car's, far from its hub
    mirrored: bool = False  # the right wheels are the left ones, scaled by -1

    @property
    def units_per_cm(self):
        return 0.01 / self.metres_per_unit

    def size(self, wheel):
        return self.front_size if wheel.startswith("F") else self.rear_size

    def frame(self, source_frame):
        return self.first_frame + (source_frame - 1) * self.frames_per_source_frame

    def keyframes(self):
        """Pairs of a time code here and a frame of the source."""
        for frame in range(self.frame(FRAMES[0]), self.frame(FRAMES[-1]) + 1):
            yield (
                frame * self.codes_per_frame,
                1 + (frame - self.first_frame) / self.frames_per_source_frame,
            )

    def placement(self):
        matrix = Gf.Matrix4d(
            Gf.Rotation((0, 1, 0), self.heading), Gf.Vec3d(*self.place) / self.metres_per_unit
        )
        return matrix * Gf.Matrix4d().SetRotate(Gf.Rotation((1, 0, 0), 90 if self.up == "Z" else 0))


FAR = {"heading": 127, "place": (10000, 250, -7000)}
RIGS = {
    "euler": Rig(),
    "z_up_metres": Rig(up="Z", metres_per_unit=1, names="meaningless"),
    "inches_from_1001_at_30": Rig(
        metres_per_unit=0.0254, first_frame=1001, frame_rate=30, names="misleading"
    ),
    "negative_frames_at_48": Rig(first_frame=-40, frame_rate=48, frames_per_source_frame=2),
    "ticks": Rig(codes_per_frame=200, first_frame=0, frame_rate=25),
    "far": Rig(**FAR),
    "dragster": Rig(front_size=0.6, rear_size=1.25, names="meaningless"),
    "pivots": Rig(modelled_in_place=True),
    "mirrored": Rig(mirrored=True),
    "quaternion": Rig("quaternion"),
    "quaternion_mixed": Rig("quaternion", "Z", 0.001, rear_size=0.8, modelled_in_place=True, mirrored=True),
    "matrix": Rig("matrix"),
    "matrix_in_place": Rig("matrix", modelled_in_place=True, names="misleading"),
    "world": Rig("world"),
    "world_in_place": Rig("world", modelled_in_place=True, mirrored=True),
    "world_mixed": Rig(
        "world",
        "Z",
        1,
        1001,
        25,
        front_size=0.7,
        names="misleading",
        modelled_in_place=True,
        mirrored=True,
        **FAR,
    ),
}


def op_value(prim, name, frame):
    attribute = prim.GetAttribute(f"xformOp:{name}")
    return attribute.Get(frame) if attribute else 0.0


def copy_mesh(stage, path, source, matrix):
    """Bakes the source's own transform, and then `matrix`, into the points."""
    source, mesh = UsdGeom.Mesh(source), UsdGeom.Mesh.Define(stage, path)
    matrix = source.GetLocalTransformation() * matrix
    mesh.CreatePointsAttr([matrix.Transform(point) for point in source.GetPointsAttr().Get()])
    mesh.CreateFaceVertexCountsAttr(source.GetFaceVertexCountsAttr().Get())
    mesh.CreateFaceVertexIndicesAttr(source.GetFaceVertexIndicesAttr().Get())
    return mesh


def key_turns(xform, rig, angles_at):
    """`angles_at` gives, for a frame of the source, the degrees about x and then about y."""
    op = xform.AddOrientOp() if rig.keys == "quaternion" else xform.AddRotateXYZOp(DOUBLE)
    for code, frame in rig.keyframes():
        x, y = angles_at(frame)
        turn = Gf.Rotation((1, 0, 0), x) * Gf.Rotation((0, 1, 0), y)
        op.Set(Gf.Quatf(turn.GetQuat()) if rig.keys == "quaternion" else Gf.Vec3d(x, y, 0), code)


def add_wheel(car, source, rig, wheel):
    """A wheel of another size keeps its contact point, and the speed of its tread."""
    prim, size = source.GetPrimAtPath(f"/World/Car/wheel_{wheel}"), rig.size(wheel)
    x, y, z = op_value(prim, "translate", 1)
    hub = Gf.Vec3d(x, y * size, z) * rig.units_per_cm
    xform = UsdGeom.Xform.Define(car.GetPrim().GetStage(), car.GetPath().AppendChild(NAMES[rig.names][wheel]))
    xform.AddTranslateOp(opSuffix="pivot").Set(hub)
    key_turns(
        xform,
        rig,
        lambda at: (op_value(prim, "rotateX:spin", at) / size, op_value(prim, "rotateY:steer", at)),
    )

    mirror = rig.mirrored and wheel.endswith("R")
    bake = Gf.Matrix4d().SetScale(Gf.Vec3d(1, size, size) * rig.units_per_cm)
    if rig.modelled_in_place:
        xform.AddTranslateOp(opSuffix="pivot", isInverseOp=True)
        bake.SetTranslateOnly(Gf.Vec3d(-hub[0] if mirror else hub[0], hub[1], hub[2]))
    if mirror:
        xform.AddScaleOp().Set((-1, 1, 1))
    tyre = source.GetPrimAtPath(f"/World/Car/wheel_{wheel[0] + 'L' if mirror else wheel}/tyre")
    copy_mesh(xform.GetPrim().GetStage(), xform.GetPath().AppendChild("shape"), tyre, bake)


def bake_matrices(stage, rig):
    """Replaces all ops by a matrix a frame; for "world", on the meshes alone."""
    prims = [UsdGeom.Xformable(prim) for prim in stage.Traverse()]
    codes = [code for code, _ in rig.keyframes()]
    if rig.keys == "world":
        baked = [(p, [p.ComputeLocalToWorldTransform(c) for c in codes]) for p in prims if UsdGeom.Mesh(p)]
    else:
        baked = [(p, [p.GetLocalTransformation(c) for c in codes]) for p in prims]
    for prim in prims:
        prim.ClearXformOpOrder()
    for prim, matrices in baked:
        op = prim.AddTransformOp(opSuffix="baked")
        for code, matrix in zip(codes, matrices):
            op.Set(matrix, code)


def write_rig(path: Path, rig):
    source, stage = (Usd.Stage.Open(str(input_path("vehicles/drive.usda"))), Usd.Stage.CreateInMemory())
    UsdGeom.SetStageUpAxis(stage, rig.up)
    UsdGeom.SetStageMetersPerUnit(stage, rig.metres_per_unit)
    stage.SetFramesPerSecond(rig.frame_rate)
    stage.SetTimeCodesPerSecond(rig.frame_rate * rig.codes_per_frame)
    stage.SetStartTimeCode(rig.frame(FRAMES[0]) * rig.codes_per_frame)
    stage.SetEndTimeCode(rig.frame(FRAMES[-1]) * rig.codes_per_frame)
    UsdGeom.Xform.Define(stage, "/set").AddTransformOp().Set(rig.placement())

    car, original = (UsdGeom.Xform.Define(stage, "/set/group1"), source.GetPrimAtPath("/World/Car"))
    translate = car.AddTranslateOp()
    for code, frame in rig.keyframes():
        translate.Set(op_value(original, "translate", frame) * rig.units_per_cm, code)
    key_turns(car, rig, lambda frame: (0, op_value(original, "rotateY", frame)))
    body = car.GetPath().AppendChild(NAMES[rig.names]["body"])
    copy_mesh(stage, body, original.GetChild("body"), Gf.Matrix4d().SetScale(rig.units_per_cm))
    for wheel in WHEELS:
        add_wheel(car, source, rig, wheel)
    if rig.keys in ("matrix", "world"):
        bake_matrices(stage, rig)
    stage.GetRootLayer().Export(str(path))


def worst_errors(path, rig):
    """For each measure, its worst error over the phases, with the source's frame and wheel."""
    found = {}
    for row in csv.DictReader(fx("wheels", path).splitlines()):
        found.setdefault(int(row["frame"]), []).append(row)
    worst = {}
    for truth in csv.DictReader(
        input_path("vehicles/drive_truth.tsv").read_text().splitlines(), delimiter="\t"
    ):
        frame = int(truth["frame"])
        if frame not in PHASES:
            continue
        contact = Gf.Vec3d(*(float(truth[f"contact_{axis}"]) for axis in "xyz")) * rig.units_per_cm
        contact = rig.placement().Transform(contact)
        rows = found[rig.frame(frame)]
        misses = [(Gf.Vec3d(*(float(row[axis]) for axis in "xyz")) - contact).GetLength() for row in rows]
        row = rows[misses.index(min(misses))]
        errors = {
            "wheel count": len(rows) - len(WHEELS),
            "contact": min(misses) / rig.units_per_cm,
            "radius": float(row["radius"]) / rig.units_per_cm - RADIUS * rig.size(truth["wheel"]),
            "slip ratio": float(row["slip_ratio"] or "inf") - float(truth["slip_ratio"]),
            "slip angle": float(row["slip_angle_deg"] or "inf") - float(truth["slip_angle_deg"]),
        }
        for name, error in errors.items():
            worst[name] = max(worst.get(name, ()), (abs(error), frame, truth["wheel"]))
    return worst


class RigTest(unittest.TestCase):
    def test_rigs_match_the_truth(self):
        limits = {
            "wheel count": 0,
            "contact": 2,
            "radius": 1,
            "slip ratio": 0.05,
            "slip angle": 1,
        }  # cm, degrees
        input_path("vehicles/drive.usda")
        for name, rig in RIGS.items():
            with self.subTest(rig=name):
                path = scratch(self) / f"{name}.usda"
                write_rig(path, rig)
                worst = worst_errors(path, rig)
                self.assertEqual({key: worst[key] for key in limits if worst[key][0] > limits[key]}, {})


if __name__ == "__main__":
    for rig_name, each in RIGS.items():
        write_rig(Path(sys.argv[1]) / f"{rig_name}.usda", each)
