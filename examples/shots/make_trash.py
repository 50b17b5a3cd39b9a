#!/usr/bin/env python3
"""Writes trash.usda beside this script: small models of rubbish, each a few parts. Metres, y up.

A shot's colours replace that of a model's first part.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

Point = tuple[float, float, float]
Shape = tuple[list[Point], list[tuple[int, ...]]]

TIN, PAPER, CARD, DARK = (0.55, 0.56, 0.58), (0.8, 0.78, 0.7), (0.42, 0.26, 0.12), (0.02, 0.02, 0.022)


def lathe(profile: list[tuple[float, float]], sides: int) -> Shape:
    """Turns pairs of a radius and a height about y. They run upward on the outside; a radius of 0 is a pole."""
    points: list[Point] = []
    rings = []
    for radius, y in profile:
        angles = [2 * math.pi * (n + 0.5) / sides for n in range(sides if radius else 1)]
        rings.append([len(points) + n % len(angles) for n in range(sides)])
        points += [(radius * math.sin(a), y, radius * math.cos(a)) for a in angles]
    faces = [
        tuple(dict.fromkeys((low[n - 1], low[n], high[n], high[n - 1])))
        for low, high in pairwise(rings)
        for n in range(sides)
    ]
    return points, faces


def bent(shape: Shape, move: Callable[[float, float, float], Point]) -> Shape:
    return [move(*point) for point in shape[0]], shape[1]


def block(size: Point, cuts: tuple[int, int, int] = (1, 1, 1), at: Point = (0, 0, 0)) -> Shape:
    """A box whose sides are cut into cells, so that it can bend."""
    numbers: dict[tuple[int, ...], int] = {}
    faces = []
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        for side in (0, cuts[axis]):
            for i in range(cuts[u]):
                for j in range(cuts[v]):
                    corners = [{axis: side, u: i + a, v: j + b} for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))]
                    face = [numbers.setdefault((c[0], c[1], c[2]), len(numbers)) for c in corners]
                    faces.append(tuple(face if side else reversed(face)))
    return [tuple(at[a] + size[a] * (c[a] / cuts[a] - 0.5) for a in range(3)) for c in numbers], faces


def vessel(colour: Point, wall: list, lower: list, upper: list, trim: Point, sides: int = 8) -> list:
    """A wall, and the two ends that close it."""
    bottom, top = lathe([*lower, wall[0]], sides), lathe([wall[-1], *upper], sides)
    return [("wall", lathe(wall, sides), colour), ("bottom", bottom, trim), ("top", top, trim)]


def ball(radius: float, rings: int, sides: int) -> Shape:
    angles = [math.pi * n / rings for n in range(rings + 1)]
    return lathe([(round(radius * math.sin(a), 6), -radius * math.cos(a)) for a in angles], sides)


def bottle() -> list:
    glass = lathe([(0, 0), (0.048, 0), (0.048, 0.18), (0.018, 0.25), (0.018, 0.31)], 8)
    label = lathe([(0.05, 0.05), (0.05, 0.13)], 8)
    cap = lathe([(0.018, 0.31), (0.021, 0.31), (0.021, 0.33), (0, 0.33)], 8)
    return [("glass", glass, (0.02, 0.18, 0.04)), ("label", label, PAPER), ("cap", cap, TIN)]


def jug() -> list:
    wall = lathe([(0, 0), (0.085, 0.005), (0.09, 0.1), (0.085, 0.2), (0.028, 0.27)], 6)
    cap = lathe([(0.028, 0.27), (0.03, 0.31), (0, 0.31)], 6)
    return [("wall", wall, PAPER), ("cap", cap, (0.6, 0.04, 0.03))]


def box() -> list:
    tape = block((0.364, 0.244, 0.05), (2, 2, 1))
    return [("card", block((0.36, 0.24, 0.28), (2, 2, 2)), CARD), ("tape", tape, (0.6, 0.48, 0.28))]


def carton() -> list:
    panel = block((0.11, 0.09, 0.064), at=(0, 0.02, 0))
    return [("card", block((0.15, 0.22, 0.06)), (0.7, 0.1, 0.05)), ("panel", panel, PAPER)]


def tyre() -> list:
    outline = [(0.17, -0.07), (0.26, -0.095), (0.31, -0.06), (0.31, 0.06), (0.26, 0.095), (0.17, 0.07)]
    return [("rubber", lathe([*outline, outline[0]], 14), DARK)]


def fruit() -> list:
    stalk = block((0.01, 0.03, 0.01), at=(0, 0.064, 0))
    return [("skin", ball(0.06, 5, 8), (0.8, 0.25, 0.01)), ("stalk", stalk, (0.05, 0.1, 0.01))]


def banana() -> list:
    peel = lathe([(0, -0.15), (0.022, -0.11), (0.03, -0.04), (0.03, 0.04), (0.022, 0.11), (0, 0.16)], 5)
    return [("peel", bent(peel, lambda x, y, z: (x + 2.6 * y * y, y, z)), (0.75, 0.55, 0.03))]


def cushion() -> list:
    def puff(x: float, y: float, z: float) -> Point:
        u, v = (x / 0.23) ** 2, (z / 0.23) ** 2
        return x * (0.9 + 0.1 * v), y * (0.12 + ((1 - u) * (1 - v)) ** 0.5), z * (0.9 + 0.1 * u)

    return [("cloth", bent(block((0.4599, 0.16, 0.4599), (4, 1, 4)), puff), (0.4, 0.05, 0.08))]


def sack() -> list:
    def crumple(x: float, y: float, z: float) -> Point:
        swell = 1 + 0.07 * math.sin(31 * x + 17 * y) + 0.06 * math.sin(29 * z - 23 * y)
        return x * swell, y, z * swell

    belly = [(0, 0), (0.15, 0.015), (0.24, 0.1), (0.26, 0.22), (0.23, 0.35), (0.14, 0.45), (0.03, 0.52)]
    return [("film", bent(lathe([*belly, (0.075, 0.6), (0, 0.57)], 12), crumple), DARK)]


def carrier() -> list:
    """A flat shopping bag, with a handle at each upper corner."""

    def cut(x: float, y: float, z: float) -> Point:
        across, up = (x / 0.19) ** 2, y / 0.4 + 0.5
        ears = 0.16 * up**3 * min(across / 0.4, 1)
        return x * (1 - 0.15 * up**2), y + ears, z * (0.1 + (1 - across) * math.sin(3 * up) ** 2)

    return [("film", bent(block((0.38, 0.4, 0.09), (5, 5, 1)), cut), (0.85, 0.85, 0.85))]


def models() -> dict[str, list]:
    can = [(0.045, 0.015), (0.045, 0.14)], [(0, 0), (0.036, 0)], [(0.036, 0.16), (0, 0.155)]
    tin = [(0.09, 0), (0.09, 0.07), (0.09, 0.14), (0.09, 0.2)], [(0, 0)], [(0, 0.2)]
    hoops = [(0.17, 0), (0.17, 0.15), (0.18, 0.17), (0.17, 0.19), (0.17, 0.31), (0.18, 0.33), (0.17, 0.35)]
    return {
        "can": vessel((0.6, 0.02, 0.02), *can, TIN),
        "tin": vessel((0.05, 0.2, 0.5), *tin, TIN),
        "drum": vessel(
            (0.03, 0.12, 0.4), [*hoops, (0.17, 0.5)], [(0, 0)], [(0, 0.49)], (0.2, 0.12, 0.08), 12
        ),
        "bottle": bottle(),
        "jug": jug(),
        "box": box(),
        "carton": carton(),
        "plank": [("wood", block((0.11, 0.8, 0.035)), (0.45, 0.3, 0.15))],
        "tyre": tyre(),
        "fruit": fruit(),
        "banana": banana(),
        "cushion": cushion(),
        "sack": sack(),
        "carrier": carrier(),
    }


def spell(points: list[Point]) -> str:
    return "[" + ", ".join("({:g}, {:g}, {:g})".format(*(round(x, 3) + 0.0 for x in p)) for p in points) + "]"


def mesh(name: str, shape: Shape, colour: Point, points: str = "") -> str:
    """`points` is the whole attribute, for a mesh that moves."""
    return f"""
        def Mesh "{name}"
        {{
            uniform token subdivisionScheme = "none"
            point3f[] {points or "points = " + spell(shape[0])}
            int[] faceVertexCounts = {[len(face) for face in shape[1]]}
            int[] faceVertexIndices = {[corner for face in shape[1] for corner in face]}
            color3f[] primvars:displayColor = [{colour}]
        }}
"""


def main() -> None:
    text = '#usda 1.0\n(\n    defaultPrim = "Trash"\n    metersPerUnit = 1\n    upAxis = "Y"\n)\n'
    text += '\ndef Xform "Trash"\n{'
    for name, parts in models().items():
        text += f'\n    def Xform "{name}"\n    {{{"".join(mesh(*part) for part in parts)}    }}\n'
    Path(__file__).with_name("trash.usda").write_text(text + "}\n")


if __name__ == "__main__":
    main()
