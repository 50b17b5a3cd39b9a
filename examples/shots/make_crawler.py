#!/usr/bin/env python3
"""Writes crawler.usda beside this script: one cycle of a big doll that crawls on the spot, as a point cache.

Metres, y up, facing z. Its hands and knees stay put if it is carried STRIDE forward in each cycle.
"""

import math
from pathlib import Path

from make_trash import Point, Shape, ball, bent, lathe, mesh, spell

FRAMES = 12
STRIDE = 0.6
SKIN, SUIT, EYES = (0.8, 0.45, 0.3), (0.02, 0.45, 0.6), (0.01, 0.01, 0.01)


def tube(joints: list[tuple[Point, float]]) -> Shape:
    """A closed skin over joints and their radii. It bends about x only."""
    last = len(joints) - 1

    def place(x: float, ring: float, z: float) -> Point:
        n = round(ring)
        (cx, cy, cz), radius = joints[n]
        before, after = joints[max(n - 1, 0)][0], joints[min(n + 1, last)][0]
        pitch = math.atan2(after[2] - before[2], after[1] - before[1])
        along, out = 2 * (ring - n) * radius, z * radius
        cos, sin = math.cos(pitch), math.sin(pitch)
        return cx + x * radius, cy + along * cos - out * sin, cz + along * sin + out * cos

    rings = [(0, -0.45), (0.7, -0.3), *((1, n) for n in range(last + 1)), (0.7, last + 0.3), (0, last + 0.45)]
    return bent(lathe(rings, 6), place)


def step(phase: float) -> tuple[float, float]:
    """How far forward and how high a hand or knee is. It bears weight for the first half of its cycle."""
    phase %= 1
    if phase < 0.5:
        return STRIDE * (0.25 - phase), 0
    swing = 2 * phase - 1
    return STRIDE * (-0.25 * math.cos(math.pi * swing)), 0.07 * math.sin(math.pi * swing)


def arm(side: int, phase: float) -> Shape:
    reach, lift = step(phase)
    shoulder, elbow = (0.19 * side, 0.55, 0.22), (0.26 * side, 0.32 + lift / 2, 0.2 + reach / 2)
    wrist, hand = (0.26 * side, 0.11 + lift, 0.27 + reach), (0.26 * side, 0.06 + lift, 0.36 + reach)
    return tube([(shoulder, 0.1), (elbow, 0.085), (wrist, 0.07), (hand, 0.06)])


def leg(side: int, phase: float) -> Shape:
    reach, lift = step(phase)
    hip, knee = (0.13 * side, 0.44, -0.3), (0.19 * side, 0.11 + lift, -0.27 + reach)
    ankle, toes = (0.19 * side, 0.1 + lift, -0.58 + reach), (0.19 * side, 0.07 + lift, -0.7 + reach)
    return tube([(hip, 0.14), (knee, 0.115), (ankle, 0.08), (toes, 0.06)])


def pose(phase: float) -> list[tuple[str, Shape, Point]]:
    sway, nod = 0.03 * math.sin(2 * math.pi * phase), 0.015 * math.cos(4 * math.pi * phase)

    def on_head(shape: Shape, x: float, y: float, z: float) -> Shape:
        return bent(shape, lambda a, b, c: (a + x - sway, b + y + 0.76 + nod, c + z + 0.5))

    back = tube([((sway, 0.48, -0.28), 0.23), ((0, 0.5, -0.02), 0.24), ((-sway, 0.57, 0.22), 0.21)])
    parts = [("body", back, SUIT), ("head", on_head(ball(0.23, 6, 10), 0, 0, 0), SKIN)]
    for name, side in (("left", 1), ("right", -1)):
        parts += [
            (f"{name}_arm", arm(side, phase + side / 4), SKIN),
            (f"{name}_leg", leg(side, phase - side / 4), SUIT),
            (f"{name}_eye", on_head(ball(0.035, 3, 5), 0.085 * side, 0.03, 0.19), EYES),
        ]
    return parts


def main() -> None:
    poses = [pose(frame / FRAMES) for frame in range(FRAMES + 1)]
    text = '#usda 1.0\n(\n    defaultPrim = "Crawler"\n    metersPerUnit = 1\n    upAxis = "Y"\n'
    text += f"    startTimeCode = 0\n    endTimeCode = {FRAMES}\n    timeCodesPerSecond = {FRAMES}\n)\n"
    text += '\ndef Xform "Crawler"\n{'
    for n, part in enumerate(poses[0]):
        samples = "".join(f"{' ' * 16}{frame}: {spell(each[n][1][0])},\n" for frame, each in enumerate(poses))
        text += mesh(*part, points=f"points.timeSamples = {{\n{samples}{' ' * 12}}}")
    Path(__file__).with_name("crawler.usda").write_text(text + "}\n")


if __name__ == "__main__":
    main()
