#!/usr/bin/env python3
"""Writes boat.usda beside this script: a 5 m motor boat on its waterline. Metres, y up, bow toward z."""

from pathlib import Path

Point = tuple[float, float, float]

STATIONS = 20


def section(along: float) -> list[Point]:
    """The port side from keel to deck, at a share of the length from the transom."""
    fore = max(along - 0.4, 0) / 0.6
    beam = 0.95 * (1 - fore**2.4) * (0.92 + 0.08 * min(along / 0.4, 1)) + 0.01
    sheer = 0.5 + 0.22 * along**2
    keel = -0.38 + 0.5 * fore**6
    chine = 0.02 + 0.33 * fore**1.5
    z = 4.6 * along - 2.5
    outline = [(0, keel), (0.78 * beam, chine), (0.96 * beam, chine + 0.02), (0.99 * beam, sheer - 0.13)]
    outline += [(beam, sheer), (0.85 * beam, sheer + 0.03), (0, sheer + 0.07)]
    return [(x, y, z + 0.65 * fore**3 * (y - keel)) for x, y in outline]


def mesh(name: str, points: list[Point], faces: list[tuple[int, ...]], colour: Point) -> str:
    """A mesh of those points that the faces use."""
    used = sorted({corner for face in faces for corner in face})
    spelt = ", ".join("({:g}, {:g}, {:g})".format(*(round(x, 3) + 0.0 for x in points[i])) for i in used)
    return f"""
    def Mesh "{name}"
    {{
        uniform token subdivisionScheme = "none"
        point3f[] points = [{spelt}]
        int[] faceVertexCounts = {[len(face) for face in faces]}
        int[] faceVertexIndices = {[used.index(corner) for face in faces for corner in face]}
        color3f[] primvars:displayColor = [{colour}]
    }}
"""


def hull() -> str:
    """One closed shell, in a mesh for each colour."""
    points: list[Point] = []
    for station in range(STATIONS + 1):
        port = section(1 - (1 - station / STATIONS) ** 1.4)
        points += port + [(-x, y, z) for x, y, z in reversed(port[1:-1])]
    ring = len(points) // (STATIONS + 1)

    def strakes(sides: list[int]) -> list[tuple[int, ...]]:
        pairs = [(s * ring + n, s * ring + (n + 1) % ring) for s in range(STATIONS) for n in sides]
        return [(a, b, b + ring, a + ring) for a, b in pairs]

    ends = [tuple(reversed(range(ring))), tuple(range(STATIONS * ring, len(points)))]
    return (
        mesh("bottom", points, strakes([0, 1, 10, 11]), (0.45, 0.03, 0.02))
        + mesh("sides", points, strakes([2, 4, 7, 9]) + ends, (0.85, 0.85, 0.82))
        + mesh("stripe", points, strakes([3, 8]), (0.02, 0.06, 0.25))
        + mesh("deck", points, strakes([5, 6]), (0.45, 0.24, 0.1))
    )


def block(name: str, lower: tuple, upper: tuple, colour: Point) -> str:
    """Between two level rectangles, each given as its y, half width, and least and greatest z."""
    points = [
        (side * half, y, z)
        for y, half, aft, fore in (lower, upper)
        for side, z in ((-1, aft), (1, aft), (1, fore), (-1, fore))
    ]
    walls = [(n, n + 4, (n + 1) % 4 + 4, (n + 1) % 4) for n in range(4)]
    return mesh(name, points, [(0, 1, 2, 3), (7, 6, 5, 4), *walls], colour)


def main() -> None:
    head = '#usda 1.0\n(\n    defaultPrim = "Boat"\n    metersPerUnit = 1\n    upAxis = "Y"\n)\n'
    white = (0.85, 0.85, 0.82)
    meshes = (
        hull()
        + block("cabin", (0.52, 0.62, -1.2, 0.9), (0.92, 0.59, -1.18, 0.6), white)
        + block("windows", (0.92, 0.58, -1.17, 0.58), (1.25, 0.53, -1.14, 0.25), (0.02, 0.04, 0.06))
        + block("roof", (1.25, 0.6, -1.45, 0.36), (1.32, 0.54, -1.4, 0.25), white)
        + block("hatch", (0.52, 0.35, -2.3, -1.7), (0.72, 0.32, -2.27, -1.75), white)
    )
    Path(__file__).with_name("boat.usda").write_text(f'{head}\ndef Xform "Boat"\n{{{meshes}}}\n')


if __name__ == "__main__":
    main()
