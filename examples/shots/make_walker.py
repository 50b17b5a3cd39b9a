#!/usr/bin/env python3
"""Writes walker.usda beside this script: a closed figure, skinned with UsdSkel, that walks along z.

Metres, y up. Its skin is the surface net of a smooth union of round cones, one or two to a bone.
"""

import itertools
import math
from collections.abc import Callable
from pathlib import Path

Point = tuple[float, float, float]
FRAMES, CYCLE = 56, 28
STRIDE = 1.15  # m in a cycle
CELL = 0.037

# Name, parent, place, and the cones that it carries as (from, radius, to, radius).
BONES = [
    (
        "hips",
        "",
        (0, 0.98, 0),
        [((-0.06, 0.99, 0), 0.1, (0.06, 0.99, 0), 0.1), ((0, 1, 0), 0.1, (0, 1.2, 0), 0.11)],
    ),
    ("chest", "hips", (0, 1.15, 0), [((x / 3, 1.2, 0), 0.09, (x, 1.39, 0.01), 0.112) for x in (-0.08, 0.08)]),
    (
        "head",
        "chest",
        (0, 1.52, 0),
        [((0, 1.5, -0.01), 0.052, (0, 1.62, 0), 0.048), ((0, 1.645, 0.035), 0.066, (0, 1.715, 0.005), 0.098)],
    ),
]
for side, s in (("left", 1), ("right", -1)):
    shoulder, elbow, wrist = (0.21 * s, 1.43, 0), (0.31 * s, 1.16, -0.02), (0.38 * s, 0.94, 0)
    hip, knee, ankle = (0.1 * s, 0.93, 0), (0.125 * s, 0.52, 0.01), (0.135 * s, 0.1, -0.02)
    calf, hand = (0.13 * s, 0.38, -0.015), (0.4 * s, 0.84, 0.01)
    BONES += [
        (f"{side}_arm", "chest", shoulder, [(shoulder, 0.07, elbow, 0.046)]),
        (f"{side}_forearm", f"{side}_arm", elbow, [(elbow, 0.05, wrist, 0.035), (wrist, 0.035, hand, 0.044)]),
        (f"{side}_thigh", "hips", hip, [(hip, 0.092, knee, 0.06)]),
        (f"{side}_shin", f"{side}_thigh", knee, [(knee, 0.056, calf, 0.064), (calf, 0.064, ankle, 0.042)]),
        (
            f"{side}_foot",
            f"{side}_shin",
            ankle,
            [((0.135 * s, 0.052, -0.03), 0.05, (0.145 * s, 0.04, 0.14), 0.04)],
        ),
    ]
PLACES = {name: place for name, _, place, _ in BONES}
PARENTS = {name: parent for name, parent, _, _ in BONES}


def to_cone(p: Point, a: Point, start: float, b: Point, end: float) -> float:
    along = sum((x - u) * (v - u) for x, u, v in zip(p, a, b, strict=True)) / math.dist(a, b) ** 2
    t = min(max(along, 0), 1)
    return math.dist(p, [u + t * (v - u) for u, v in zip(a, b, strict=True)]) - start - t * (end - start)


def pulls(p: Point, softness: float) -> list[float]:
    return [math.exp(-min(to_cone(p, *cone) for cone in cones) / softness) for *_, cones in BONES]


def distance(p: Point) -> float:
    return -0.012 * math.log(sum(pulls(p, 0.012)))


def onto_skin(p: Point) -> Point:
    for _ in range(3):
        here = distance(p)
        slope = [(distance([x + 1e-4 * (k == a) for k, x in enumerate(p)]) - here) / 1e-4 for a in range(3)]
        p = tuple(x - here * g for x, g in zip(p, slope, strict=True))
    return p


def skin() -> tuple[list[Point], list[int]]:
    """A quad for each edge of the lattice that crosses the surface, and a vertex for each cell round those."""
    nodes = itertools.product(range(-14, 15), range(-1, 52), range(-6, 8))
    inside = {node for node in nodes if distance([CELL * n for n in node]) < 0}
    numbers, corners = {}, []
    for node, axis, way in itertools.product(sorted(inside), range(3), (-1, 1)):
        if tuple(n + way * (k == axis) for k, n in enumerate(node)) in inside:
            continue
        for u, v in ((-1, -1), (1, -1), (1, 1), (-1, 1))[::way]:
            offsets = {axis: way, (axis + 1) % 3: u, (axis + 2) % 3: v}
            cell = tuple(n + offsets[k] / 2 for k, n in enumerate(node))
            corners.append(numbers.setdefault(cell, len(numbers)))
    return [onto_skin(tuple(CELL * n for n in cell)) for cell in numbers], corners


def influences(p: Point) -> list[tuple[int, float]]:
    (a, first), (b, second) = sorted(enumerate(pulls(p, 0.018)), key=lambda each: -each[1])[:2]
    share = round(first / (first + second), 1)
    return [(a, share), (b, 1 - share)]


def turns(phase: float) -> dict[str, Point]:
    """Each bone's rotation vector. About x, a positive turn swings a limb back."""
    made = {"hips": (0, -0.08 * math.sin(phase), 0), "chest": (0.06, 0.18 * math.sin(phase), 0)}
    made["head"] = (-0.03, -0.1 * math.sin(phase), 0)
    for side, s in (("left", 1), ("right", -1)):
        ahead, swinging = s * math.sin(phase), max(s * math.cos(phase + 0.45), 0)
        thigh, shin = -0.12 - 0.36 * ahead, 0.12 + 0.9 * swinging**2
        made[f"{side}_thigh"], made[f"{side}_shin"] = (thigh, 0, -0.02 * s), (shin, 0, 0)
        made[f"{side}_foot"] = (-0.6 * (thigh + shin), 0, 0)
        made[f"{side}_arm"], made[f"{side}_forearm"] = (0.4 * ahead, 0, -0.1 * s), (-0.4 + 0.2 * ahead, 0, 0)
    return made


def quaternion(turn: Point) -> tuple[float, ...]:
    angle = max(math.hypot(*turn), 1e-9)
    return math.cos(angle / 2), *(x * math.sin(angle / 2) / angle for x in turn)


def offset(name: str) -> Point:
    return tuple(x - u for x, u in zip(PLACES[name], PLACES.get(PARENTS[name], (0, 0, 0)), strict=True))


def path(name: str) -> str:
    return f"{path(PARENTS[name])}/{name}" if PARENTS[name] else name


def spell(value: float | list | tuple) -> str:
    if isinstance(value, (int, float)):
        return f"{round(value, 3) + 0:g}"
    inner = ",".join(map(spell, value))
    return f"[{inner}]" if isinstance(value, list) else f"({inner})"


def shift(by: Point) -> tuple:
    return (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (*by, 1)


def samples(value_at: Callable[[int], list]) -> str:
    return (
        "{\n"
        + "".join(f"{' ' * 16}{f}: {spell(value_at(f))},\n" for f in range(1, FRAMES + 1))
        + " " * 12
        + "}"
    )


def rotations(frame: int) -> list:
    now = turns(2 * math.pi * (frame - 1) / CYCLE)
    return [quaternion(now[name]) for name in PLACES]


def translations(frame: int) -> list:
    cycles = (frame - 1) / CYCLE
    hips = (0, PLACES["hips"][1] - 0.022 + 0.022 * math.cos(4 * math.pi * cycles), STRIDE * cycles)
    return [hips, *map(offset, list(PLACES)[1:])]


def main() -> None:
    points, corners = skin()
    weights = [each for p in points for each in influences(p)]
    joints = ", ".join(f'"{path(name)}"' for name in PLACES)
    pairs = '(\n            elementSize = 2\n            interpolation = "vertex"\n        )'
    text = f"""#usda 1.0
(
    defaultPrim = "Walker"
    metersPerUnit = 1
    upAxis = "Y"
    startTimeCode = 1
    endTimeCode = {FRAMES}
    timeCodesPerSecond = 24
)

def SkelRoot "Walker"
{{
    def Skeleton "skeleton" (prepend apiSchemas = ["SkelBindingAPI"])
    {{
        uniform token[] joints = [{joints}]
        uniform matrix4d[] bindTransforms = {spell([shift(p) for p in PLACES.values()])}
        uniform matrix4d[] restTransforms = {spell([shift(offset(name)) for name in PLACES])}
        rel skel:animationSource = </Walker/skeleton/walk>

        def SkelAnimation "walk"
        {{
            uniform token[] joints = [{joints}]
            half3[] scales = {spell([(1, 1, 1)] * len(BONES))}
            quatf[] rotations.timeSamples = {samples(rotations)}
            float3[] translations.timeSamples = {samples(translations)}
        }}
    }}

    def Mesh "body" (prepend apiSchemas = ["SkelBindingAPI"])
    {{
        uniform token subdivisionScheme = "none"
        rel skel:skeleton = </Walker/skeleton>
        color3f[] primvars:displayColor = [(0.035, 0.04, 0.05)]
        point3f[] points = {spell(points)}
        int[] faceVertexCounts = {spell([4] * (len(corners) // 4))}
        int[] faceVertexIndices = {spell(corners)}
        texCoord2f[] primvars:st = {spell([(0.5 + x / 2, y / 2) for x, y, _ in points])} (interpolation = "vertex")
        int[] primvars:skel:jointIndices = {spell([bone for bone, _ in weights])} {pairs}
        float[] primvars:skel:jointWeights = {spell([share for _, share in weights])} {pairs}
    }}
}}
"""
    Path(__file__).with_name("walker.usda").write_text(text)


if __name__ == "__main__":
    main()
