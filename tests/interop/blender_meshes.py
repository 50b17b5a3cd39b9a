"""Blender's side of test_meshes.py. Each job writes Blender's own figures to FOLDER/figures.json.

blender -b -P blender_meshes.py -- import FOLDER    reads FOLDER/ours.ply or ours.obj
blender -b -P blender_meshes.py -- export FOLDER    animates a small scene and exports it in each format
"""

import json
import sys
from pathlib import Path

import bpy
import numpy

FRAME_RATE = 30
FRAMES = range(1, 13)

# Blender 3.4's glTF exporter uses this alias, which NumPy 1.24 dropped.
numpy.bool = bool


def measure(y_up: bool) -> dict[str, object]:
    """The box, area and triangle count of the posed scene."""
    points, area, count = [], 0.0, 0
    for item in bpy.context.evaluated_depsgraph_get().objects:
        if item.type != "MESH":
            continue
        item.data.calc_loop_triangles()
        world = [item.matrix_world @ vertex.co for vertex in item.data.vertices]
        points += [(p.x, p.z, -p.y) if y_up else tuple(p) for p in world]
        for a, b, c in (triangle.vertices for triangle in item.data.loop_triangles):
            area += (world[b] - world[a]).cross(world[c] - world[a]).length / 2
            count += 1
    low, high = numpy.min(points, axis=0).tolist(), numpy.max(points, axis=0).tolist()
    return {"min": low, "max": high, "area": area, "triangles": count}


def key(target: object, name: str, first: object, last: object) -> None:
    for frame, value in ((FRAMES[0], first), (FRAMES[-1], last)):
        setattr(target, name, value)
        target.keyframe_insert(name, frame=frame)


def build() -> None:
    """A body that drives and morphs, with a mirrored wheel that spins. Each has its own clip."""
    bpy.context.scene.render.fps = FRAME_RATE
    bpy.context.scene.frame_start, bpy.context.scene.frame_end = FRAMES[0], FRAMES[-1]
    bpy.ops.mesh.primitive_ico_sphere_add()
    body = bpy.context.object
    key(body, "location", (0, 0, 1), (5, 2, 1))
    body.shape_key_add()
    dent = body.shape_key_add()
    dent.data[0].co.z -= 2
    key(dent, "value", 0, 1)
    bpy.ops.mesh.primitive_cylinder_add(vertices=7, location=(0, 3, 0))
    wheel = bpy.context.object
    wheel.parent, wheel.scale = body, (-1, 2, 0.5)
    key(wheel, "rotation_euler", (0, 0, 0), (4, 0, 1))


def export(folder: Path) -> dict[int, object]:
    build()
    bpy.ops.export_scene.gltf(filepath=str(folder / "scene.glb"))
    bpy.ops.export_scene.gltf(filepath=str(folder / "scene.gltf"), export_format="GLTF_SEPARATE")
    figures = {}
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        figures[frame] = measure(y_up=True)
        stem = str(folder / f"scene.{frame:04}")
        bpy.ops.wm.obj_export(filepath=stem + ".obj")
        bpy.ops.export_mesh.ply(filepath=stem + ".ply", axis_forward="-Z", axis_up="Y")
        bpy.ops.export_mesh.stl(filepath=stem + ".stl", axis_forward="-Z", axis_up="Y", ascii=frame % 2 == 0)
    return figures


def read(folder: Path) -> dict[str, object]:
    if (folder / "ours.ply").exists():
        bpy.ops.import_mesh.ply(filepath=str(folder / "ours.ply"))
    else:
        bpy.ops.wm.obj_import(filepath=str(folder / "ours.obj"), forward_axis="Y", up_axis="Z")
    mesh = bpy.data.meshes[0]
    mesh.calc_normals_split()
    return {
        **measure(y_up=False),
        "uvs": [tuple(corner.uv) for corner in mesh.uv_layers[0].data],
        "colour": tuple(mesh.color_attributes[0].data[0].color_srgb)[:3],
        "normal": tuple(mesh.loops[0].normal),
    }


def main(job: str, folder: Path) -> None:
    bpy.ops.wm.read_factory_settings(use_empty=True)
    figures = read(folder) if job == "import" else export(folder)
    (folder / "figures.json").write_text(json.dumps(figures))


main(sys.argv[-2], Path(sys.argv[-1]))
