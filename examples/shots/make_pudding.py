#!/usr/bin/env python3
"""Writes pudding.usda beside this script: a fluted pudding on a plate. Metres, y up."""

import math
from pathlib import Path

FLUTES = 10

# Outlines from the axis at the bottom to the axis at the top: radius and height in mm, and how fluted.
PLATE = [(0, 0, 0), (70, 0, 0), (86, 4, 0), (99, 11, 0), (100, 14, 0), (97, 16, 0), (84, 10, 0), (70, 6, 0)]
PLATE += [(0, 6, 0)]
PUDDING = [(0, 5, 0), (54, 5, 1), (55, 12, 1), (52, 30, 1), (47, 50, 1), (44, 60, 0.9), (40, 66, 0.7)]
PUDDING += [(33, 70, 0.4), (20, 73, 0), (0, 74, 0)]


def lathe(name: str, outline: list, sides: int, colour: tuple) -> str:
    """A closed mesh with one vertex at each pole."""
    points = [(0, outline[0][1], 0)]
    for radius, height, fluted in outline[1:-1]:
        for side in range(sides):
            angle = 2 * math.pi * side / sides
            reach = radius * (1 + 0.07 * fluted * math.cos(FLUTES * angle))
            points.append((reach * math.sin(angle), height, reach * math.cos(angle)))
    points.append((0, outline[-1][1], 0))
    top = len(points) - 1
    faces = []
    for side in range(sides):
        a, b = 1 + side, 1 + (side + 1) % sides
        faces.append((0, b, a))
        faces += [(a + r, b + r, b + r + sides, a + r + sides) for r in range(0, top - 1 - sides, sides)]
        faces.append((top - 1 - sides + a, top - 1 - sides + b, top))
    spelt = ", ".join("({:g}, {:g}, {:g})".format(*(round(x / 1000, 4) + 0.0 for x in p)) for p in points)
    return f"""
    def Mesh "{name}"
    {{
        point3f[] points = [{spelt}]
        int[] faceVertexCounts = {[len(face) for face in faces]}
        int[] faceVertexIndices = {[corner for face in faces for corner in face]}
        color3f[] primvars:displayColor = [{colour}]
    }}
"""


def main() -> None:
    head = '#usda 1.0\n(\n    defaultPrim = "Dish"\n    metersPerUnit = 1\n    upAxis = "Y"\n)\n'
    meshes = lathe("plate", PLATE, 48, (0.8, 0.82, 0.85)) + lathe("pudding", PUDDING, 80, (0.85, 0.62, 0.25))
    Path(__file__).with_name("pudding.usda").write_text(f'{head}\ndef Xform "Dish"\n{{{meshes}}}\n')


if __name__ == "__main__":
    main()
