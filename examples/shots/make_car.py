#!/usr/bin/env python3
"""Writes car.usda beside this script: a small rally car that launches, drifts and brakes.

Metres, y up. The car's own z points forward and its x to its left, from the ground between its axles.
The shell is lofted through cross-sections; windows, lamps and livery are patches projected onto it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

Vector = tuple[float, float, float]
Point = tuple[float, float]

RADIUS = 0.33  # of a tyre
AXLE = 1.25  # from the middle to each axle
TRACK = 0.79  # from the middle to each tread's centre
ARCH = 0.395  # radius of a wheel arch
FLOOR = 0.21
FRAME_RATE = 24
FRAMES = range(1, 97)

# name: (linear colour, roughness, metallic)
MATERIALS: dict[str, tuple[Vector, float, float]] = {
    "paint": ((0.012, 0.09, 0.5), 0.25, 0),
    "white": ((0.85, 0.85, 0.83), 0.3, 0),
    "orange": ((0.95, 0.3, 0.015), 0.35, 0),
    "trim": ((0.014, 0.014, 0.016), 0.6, 0),
    "glass": ((0.012, 0.02, 0.028), 0.06, 0),
    "lamp": ((0.95, 0.92, 0.75), 0.12, 0),
    "tail": ((0.6, 0.01, 0.01), 0.15, 0),
    "rubber": ((0.025, 0.024, 0.023), 0.85, 0),
    "alloy": ((0.85, 0.85, 0.83), 0.35, 0),
    "steel": ((0.2, 0.2, 0.21), 0.4, 1),
}


# ---- Vectors and curves


def add(a: Vector, b: Vector, scale: float = 1) -> Vector:
    return (a[0] + b[0] * scale, a[1] + b[1] * scale, a[2] + b[2] * scale)


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Vector, b: Vector) -> Vector:
    return (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def total(vectors: Iterable[Vector]) -> Vector:
    x, y, z = zip(*vectors, strict=True)
    return (sum(x), sum(y), sum(z))


def unit(v: Vector) -> Vector:
    return add((0, 0, 0), v, 1 / (math.sqrt(dot(v, v)) or 1))


def mix(a: float, b: float, t: float) -> float:
    return a + (b - a) * t


def ease(start: float, end: float, x: float) -> float:
    t = min(max((x - start) / (end - start), 0), 1)
    return t * t * (3 - 2 * t)


def keyed(keys: Sequence[Point], x: float) -> float:
    """Eases from key to key, and holds the ends."""
    return keys[0][1] + sum((b[1] - a[1]) * ease(a[0], b[0], x) for a, b in pairwise(keys))


def steps(start: float, end: float, count: int) -> list[float]:
    return [mix(start, end, i / count) for i in range(count + 1)]


def squircle(count: int, power: float) -> list[Point]:
    """Points round a circle of radius 1 (power 2), or round a square with ever tighter corners."""
    angles = steps(0, math.tau, count)[:-1]
    sizes = [(abs(math.cos(a)) ** power + abs(math.sin(a)) ** power) ** (-1 / power) for a in angles]
    return [(size * math.cos(a), size * math.sin(a)) for a, size in zip(angles, sizes, strict=True)]


# ---- Meshes


@dataclass
class Mesh:
    points: list[Vector] = field(default_factory=list)
    faces: list[tuple[str, list[int]]] = field(default_factory=list)  # material, corners

    def area(self, corners: list[int]) -> Vector:
        """Along the face's normal, and twice as long as its area."""
        return total(cross(self.points[a], self.points[b]) for a, b in pairwise([*corners, corners[0]]))

    def flip(self) -> None:
        self.faces = [(material, corners[::-1]) for material, corners in self.faces]

    def join(self, *others: "Mesh") -> "Mesh":
        for other in others:
            self.faces += [(m, [len(self.points) + i for i in corners]) for m, corners in other.faces]
            self.points += other.points
        return self

    def both_sides(self) -> "Mesh":
        mirrored = Mesh([(-x, y, z) for x, y, z in self.points], self.faces)
        mirrored.flip()
        return mirrored.join(self)


def loft(rings: list[list[Vector]], material: str | Callable[[int], str], looped: bool = False) -> Mesh:
    """A closed skin over rings of equal length. A function picks the material by place round the ring."""
    size = len(rings[0])
    mesh = Mesh([point for ring in rings for point in ring])
    for row in range(len(rings) - (not looped)):
        here, there = row * size, (row + 1) % len(rings) * size
        for i, j in pairwise([*range(size), 0]):
            name = material if isinstance(material, str) else material(i)
            mesh.faces.append((name, [here + i, here + j, there + j, there + i]))
    if not looped:
        name = material if isinstance(material, str) else material(size // 2)
        mesh.faces.append((name, list(range(size))[::-1]))
        mesh.faces.append((name, list(range(len(mesh.points) - size, len(mesh.points)))))
    if sum(dot(mesh.area(corners), mesh.points[corners[0]]) for _, corners in mesh.faces) < 0:
        mesh.flip()
    return mesh


def pod(centre: Vector, half: Vector, material: str, power: float = 4, sides: int = 12) -> Mesh:
    """A rounded block, lofted along z."""
    x, y, z = centre
    outline = squircle(sides, power)
    rings = [
        [(x + u * half[0] * size, y + v * half[1] * size, z + along * half[2]) for u, v in outline]
        for along, size in [(-1, 0.7), (-0.6, 1), (0.6, 1), (1, 0.85)]
    ]
    return loft(rings, material)


def plate(x: float, thickness: float, outline: list[Point], material: str) -> Mesh:
    """An outline in (z, y), given a thickness along x."""
    return loft([[(x + side * thickness / 2, y, z) for z, y in outline] for side in (-1, 1)], material)


# ---- The shell


def flank(z: float, y: float) -> float:
    """Half of the body's width, with the flares round the arches."""
    from_hub = math.hypot(abs(z) - AXLE, max(y - RADIUS, 0))
    return 0.845 - 0.42 * (y - 0.55) ** 2 + 0.075 * (1 - ease(ARCH, ARCH + 0.22, from_hub))


def shoulder(z: float) -> float:
    """The height at which the flank turns into the bonnet or the window sill."""
    return 0.865 - 0.03 * z - 0.085 * max(z - 0.7, 0) ** 2.2


def section(z: float, sill: float) -> list[Vector]:
    """A ring round the body, from the middle of the floor. `sill` is the flank's lower edge."""
    top = shoulder(z)
    half = [(0.56, FLOOR), (0.57, sill)] + [(flank(z, y), y) for y in steps(sill, top, 7)]
    edge = flank(z, top)
    half += [(edge - 0.016, top + 0.028), (edge - 0.05, top + 0.052), (edge - 0.11, top + 0.066)]
    half += [(x, top + 0.066 + 0.045 * (1 - (x / (edge - 0.11)) ** 2)) for x in (0.55, 0.37, 0.18)]
    outline = [(0, FLOOR), *half, (0, top + 0.111), *[(-x, y) for x, y in reversed(half)]]
    return [(x, y, z) for x, y in outline]


def arch(axle: float) -> list[Point]:
    """The edge of a wheel arch, in (z, y), from back to front."""
    curve = [(axle - ARCH * math.cos(a), RADIUS + ARCH * math.sin(a)) for a in steps(0, math.pi, 14)]
    return [(axle - ARCH - 0.012, FLOOR + 0.005), *curve, (axle + ARCH + 0.012, FLOOR + 0.005)]


def end_cap(ring: list[Vector], depth: float, height: float, droop: float) -> list[list[Vector]]:
    """Shrinks the last ring towards the bumper's middle, which rounds off the nose or the tail."""
    rings = []
    for size in (0.985, 0.95, 0.89, 0.8, 0.66, 0.48, 0.26, 0.04):
        bulge = (1 - size**3.2) ** (1 / 2.3)
        squash = size**0.8 * (1 - droop * bulge)  # carries on the bonnet's slope
        rings.append([(x * size, mix(height, y, squash), z + depth * bulge) for x, y, z in ring])
    return rings


def lower_body() -> Mesh:
    low = FLOOR + 0.005
    doors = [(z, low) for z in (-0.76, -0.66, -0.5, -0.2, 0.2, 0.5, 0.66, 0.76)]
    rings = [section(z, sill) for z, sill in [*arch(-AXLE), *doors, *arch(AXLE), (1.72, low)]]
    rings = end_cap(rings[0], -0.25, 0.37, 0)[::-1] + rings + end_cap(rings[-1], 0.36, 0.3, 0.13)
    size = len(rings[0])
    return loft(rings, lambda i: "trim" if min(i, size - 1 - i) < 3 else "paint")


def cabin() -> Mesh:
    """Level rings from the sills to the roof, each as (height, back, front, half of the width)."""
    levels = [
        (0.86, -1.74, 1.1, 0.775),
        (0.98, -1.73, 0.93, 0.755),
        (1.1, -1.67, 0.735, 0.725),
        (1.22, -1.6, 0.52, 0.685),
        (1.32, -1.52, 0.32, 0.645),
        (1.375, -1.47, 0.19, 0.61),
        (1.405, -1.41, 0.08, 0.56),
        (1.428, -1.28, -0.07, 0.46),
        (1.445, -1.03, -0.32, 0.27),
        (1.452, -0.72, -0.62, 0.03),
    ]
    outline = squircle(48, 5.5)
    rings = [
        [(u * width * (1 - 0.03 * v * v), y, mix(back, front, (v + 1) / 2)) for u, v in outline]
        for y, back, front, width in levels
    ]
    return loft(rings, "paint")


# ---- Patches on the shell

# A view is the two axes that an outline is given in, and the direction from which it is projected.
View = tuple[int, int, Vector]
SIDE: View = (2, 1, (1, 0, 0))
TOP: View = (0, 2, (0, 1, 0))
FRONT: View = (0, 1, (0, 0, 1))
BACK: View = (0, 1, (0, 0, -1))


def project(shell: Mesh, view: View, at: Point, lift: float) -> Vector:
    """The outermost point of the shell that is seen at `at`, lifted off it."""
    u, v, toward = view
    hits = []
    for _, corners in shell.faces:
        points = [shell.points[i] for i in corners]
        if all(p[u] < at[0] for p in points) or all(p[u] > at[0] for p in points):
            continue
        for b, c in pairwise(points[1:]):
            flat = [(p[u] - at[0], p[v] - at[1]) for p in (b, c, points[0], b)]
            weights = [p[0] * q[1] - p[1] * q[0] for p, q in pairwise(flat)]
            if abs(sum(weights)) > 1e-12 and min(w / sum(weights) for w in weights) > -1e-9:
                shares = zip((points[0], b, c), weights, strict=True)
                hit = total(add((0, 0, 0), p, w / sum(weights)) for p, w in shares)
                hits.append(add(hit, unit(shell.area(corners)), lift))
    return max(hits, key=lambda hit: dot(hit, toward))


def patch(
    shell: Mesh,
    view: View,
    corners: list[Point],
    material: str,
    cells: tuple[int, int],
    rounding: float = 0,
    layer: int = 1,
) -> Mesh:
    """A four-cornered patch, its corners in order round it. A rounding of 1 makes it an ellipse."""
    columns, rows = cells
    mesh = Mesh()
    for t in steps(-1, 1, rows):
        for s in steps(-1, 1, columns):
            # Rounded patches have their rows crowded towards the edge, where the corners turn.
            a, b = (mix(x, math.sin(x * math.pi / 2), 0.85 * (0 < rounding < 1)) for x in (s, t))
            pull = rounding * (1 - math.sqrt(0.5))
            power = 2 / max(rounding, 0.1)
            a, b = a * (1 - pull * abs(b) ** power), b * (1 - pull * abs(a) ** power)
            weights = [(1 - a) * (1 - b), (1 + a) * (1 - b), (1 + a) * (1 + b), (1 - a) * (1 + b)]
            u, v = (sum(w * c[k] for w, c in zip(weights, corners, strict=True)) / 4 for k in (0, 1))
            mesh.points.append(project(shell, view, (u, v), 0.003 + 0.004 * layer))
    for i in (row * (columns + 1) + column for row in range(rows) for column in range(columns)):
        mesh.faces.append((material, [i, i + 1, i + columns + 2, i + columns + 1]))
    if dot(mesh.area(mesh.faces[len(mesh.faces) // 2][1]), view[2]) < 0:
        mesh.flip()
    return mesh


def box(u0: float, u1: float, v0: float, v1: float) -> list[Point]:
    return [(u0, v0), (u1, v0), (u1, v1), (u0, v1)]


def centred(low: float, high: float, half_below: float, half_above: float) -> list[Point]:
    return [(-half_below, low), (half_below, low), (half_above, high), (-half_above, high)]


def windows(shell: Mesh) -> Mesh:
    door = [(-0.42, 0.985), (0.62, 0.96), (0.02, 1.335), (-0.46, 1.345)]
    quarter = [(-1.33, 1.07), (-0.49, 0.99), (-0.53, 1.345), (-1.12, 1.325)]
    sides = Mesh().join(*(patch(shell, SIDE, pane, "glass", (8, 5), 0.2) for pane in (door, quarter)))
    return sides.both_sides().join(
        patch(shell, FRONT, centred(0.985, 1.365, 0.63, 0.5), "glass", (12, 6), 0.15),
        patch(shell, BACK, centred(1.06, 1.33, 0.58, 0.5), "glass", (10, 5), 0.2),
    )


def lamps_and_grilles(shell: Mesh) -> Mesh:
    headlamp = [(0.39, 0.6), (0.77, 0.62), (0.76, 0.745), (0.43, 0.7)]
    lens = [(0.46, 0.618), (0.745, 0.638), (0.738, 0.725), (0.48, 0.692)]
    side = Mesh().join(
        patch(shell, FRONT, headlamp, "trim", (7, 4), 0.3),
        patch(shell, FRONT, lens, "lamp", (6, 4), 0.4, layer=2),
        patch(shell, FRONT, [(0.55, 0.31), (0.74, 0.31), (0.76, 0.48), (0.6, 0.45)], "trim", (4, 4), 0.3),
        patch(shell, BACK, [(0.4, 0.76), (0.76, 0.73), (0.74, 0.88), (0.44, 0.87)], "tail", (7, 4), 0.3),
        patch(shell, TOP, [(0.36, 1.2), (0.56, 1.16), (0.52, 1.42), (0.38, 1.48)], "trim", (3, 3), 0.2),
    )
    return side.both_sides().join(
        patch(shell, FRONT, centred(0.29, 0.5, 0.5, 0.42), "trim", (10, 5), 0.25, layer=2),
        patch(shell, BACK, centred(0.28, 0.44, 0.66, 0.6), "trim", (12, 4), 0.2, layer=3),
        patch(shell, BACK, centred(0.56, 0.67, 0.24, 0.24), "white", (4, 2)),
    )


def race_number(shell: Mesh) -> Mesh:
    """A 7 on a white disc, which reads the right way round on each door."""
    doors = patch(shell, SIDE, box(-0.15, 0.29, 0.39, 0.83), "white", (6, 6), 1, layer=2).both_sides()
    strokes = [box(-0.1, 0.1, 0.68, 0.735), [(-0.06, 0.47), (0.005, 0.47), (0.1, 0.68), (0.035, 0.68)]]
    for side in (1, -1):
        for stroke in strokes:
            corners = [(0.07 - side * z, y) for z, y in stroke]
            doors.join(patch(shell, (2, 1, (side, 0, 0)), corners, "trim", (1, 2), layer=3))
    return doors


def livery(shell: Mesh) -> Mesh:
    side = Mesh().join(
        patch(shell, TOP, box(0.035, 0.2, 1.0, 1.99), "white", (1, 16)),
        patch(shell, TOP, box(0.035, 0.2, -1.42, 0.14), "white", (1, 14)),
        patch(shell, SIDE, [(-0.8, 0.52), (0.8, 0.36), (0.8, 0.42), (-0.8, 0.66)], "orange", (16, 2)),
        patch(shell, SIDE, [(-0.8, 0.45), (0.8, 0.315), (0.8, 0.34), (-0.8, 0.495)], "white", (16, 1)),
    )
    return side.both_sides().join(race_number(shell))


# ---- Fittings


def arch_trim(axle: float) -> Mesh:
    rings = []
    for z, y in arch(axle):
        out = unit((0, max(y - RADIUS, 0), z - axle))
        corners = [(-0.04, -0.012), (0.016, -0.012), (0.014, 0.022), (-0.04, 0.05)]
        rings.append([add((flank(z, y) + dx, y, z), out, dr) for dx, dr in corners])
    return loft(rings, "trim")


def bumper_lip(shell: Mesh, view: View) -> Mesh:
    """A dark blade round the foot of the nose or the tail."""
    rings = []
    for angle in steps(-1.45, 1.45, 14):
        foot = project(shell, view, (0.8 * math.sin(angle), 0.275), 0)
        out = unit((math.sin(angle) ** 3, 0, view[2][2] * math.cos(angle)))
        corners = [(-0.12, -0.075), (0.045, -0.075), (0.045, -0.05), (-0.03, 0)]
        rings.append([add(add(foot, out, reach), (0, rise, 0)) for reach, rise in corners])
    return loft(rings, "trim")


def wing() -> Mesh:
    foil = [(-1.56, 1.43), (-1.6, 1.447), (-1.72, 1.462), (-1.88, 1.51), (-1.74, 1.432), (-1.61, 1.415)]
    tip = [(-1.54, 1.4), (-1.58, 1.465), (-1.9, 1.53), (-1.88, 1.43), (-1.72, 1.38)]
    strut = [(-1.36, 1.39), (-1.62, 1.44), (-1.76, 1.44), (-1.52, 1.3)]
    side = plate(0.63, 0.016, tip, "orange").join(plate(0.42, 0.025, strut, "trim"))
    return side.both_sides().join(plate(0, 1.26, foil, "white"))


def fittings(shell: Mesh) -> Mesh:
    side = Mesh().join(
        arch_trim(AXLE),
        arch_trim(-AXLE),
        plate(0.82, 0.11, box(-0.84, 0.84, 0.19, 0.26), "trim"),  # sill
        pod((0.89, 1.02, 0.5), (0.085, 0.05, 0.04), "orange"),  # mirror
        plate(0.79, 0.14, box(0.49, 0.53, 0.965, 0.99), "trim"),
        pod((0.45, 0.29, -1.86), (0.045, 0.045, 0.09), "steel", 2, 8),  # exhaust
    )
    for z in (AXLE - ARCH - 0.02, -AXLE - ARCH - 0.02):  # mud flaps
        flap = [(z, 0.32), (z + 0.012, 0.32), (z - 0.028, 0.1), (z - 0.04, 0.1)]
        side.join(plate(0.8, 0.27, flap, "orange"))
    dome = [(0.076, 0.048), (0.04, 0.066)]
    for x, z in ((0.095, 2.05), (0.28, 2.03)):  # spot lamps
        side.join(pod((x, 0.63, z), (0.088, 0.088, 0.05), "trim", 2, 14))
        lens = [[(x + r * u, 0.63 + r * v, z + dz) for u, v in squircle(14, 2)] for r, dz in dome]
        side.join(loft(lens, "lamp"))
    scoop = pod((0, 1.45, -0.12), (0.16, 0.035, 0.15), "trim")
    return side.both_sides().join(wing(), scoop, bumper_lip(shell, FRONT), bumper_lip(shell, BACK))


def body() -> Mesh:
    shell = lower_body().join(cabin())
    return Mesh().join(shell, windows(shell), lamps_and_grilles(shell), livery(shell), fittings(shell))


# ---- A wheel, about the x axis, with its face towards +x


def turned(profile: list[Point], material: str, sides: int) -> Mesh:
    """Spins a closed profile in (x, radius) about the axle."""
    rings = [[(x, r * u, r * v) for x, r in profile] for u, v in squircle(sides, 2)]
    return loft(rings, material, looped=True)


def tyre() -> Mesh:
    wall = [(0.1, 0.215), (0.122, 0.25), (0.122, 0.295), (0.11, 0.32), (0.09, RADIUS)]
    return turned(wall + [(-x, r) for x, r in reversed(wall)], "rubber", 40)


def spoke(angle: float) -> Mesh:
    along, across = (0, math.cos(angle), math.sin(angle)), (0, -math.sin(angle), math.cos(angle))
    rings = []
    for radius, x, half in [(0.03, 0.085, 0.022), (0.13, 0.108, 0.017), (0.215, 0.104, 0.02)]:
        corners = [(x, -half), (x, half), (x - 0.035, half), (x - 0.035, -half)]
        rings.append([add(add((depth, 0, 0), along, radius), across, side) for depth, side in corners])
    return loft(rings, "alloy")


def rim() -> Mesh:
    mesh = turned([(0.116, 0.228), (0.116, 0.208), (0.04, 0.195), (0.04, 0.22)], "alloy", 32)
    for x, depth, radius, material in [
        (0.04, 0.14, 0.22, "trim"),
        (0.05, 0.02, 0.15, "steel"),
        (0.104, 0.06, 0.045, "orange"),
    ]:
        mesh.join(
            loft(
                [[(at, radius * u, radius * v) for u, v in squircle(16, 2)] for at in (x - depth, x)],
                material,
            )
        )
    return mesh.join(*(spoke(angle) for angle in steps(0, math.tau, 6)[:-1]))


# ---- The drive. Keys are (seconds from frame 1, value).

PUSH = [(0.22, 0), (0.36, 8.6), (1.55, 8.6), (1.95, 0), (2.42, 0), (2.62, -10)]  # m/s^2 along the path
TURN = [(1.2, 0), (1.7, 0.75), (2.35, 0.75), (2.9, 0)]  # rad/s of the path, to the left
DRIFT = [(1.1, 0), (1.85, 0.6), (2.35, 0.6), (3.4, 0.3)]  # rad by which the nose points inside the path
WHEELSPIN = [(0.17, 0), (0.4, 8), (0.9, 7), (1.35, 3), (1.8, 6.5), (2.3, 6.5), (2.5, 0)]  # m/s at the rear
LOCK = [(2.5, 0), (2.68, 1)]  # share of the wheels' spin that the brakes take
WHEELS = {"FL": (TRACK, AXLE), "FR": (-TRACK, AXLE), "RL": (TRACK, -AXLE), "RR": (-TRACK, -AXLE)}


@dataclass
class Spring:
    """The body's lean on its suspension."""

    angle: float = 0
    rate: float = 0

    def pull(self, target: float, dt: float) -> None:
        self.rate += (130 * (target - self.angle) - 10 * self.rate) * dt
        self.angle += self.rate * dt


@dataclass
class Car:
    position: Vector = (0, 0, 0)
    speed: float = 0
    course: float = 0
    drift: float = 0
    steer: float = 0
    pitch: Spring = field(default_factory=Spring)
    roll: Spring = field(default_factory=Spring)
    spin: dict[str, float] = field(default_factory=lambda: dict.fromkeys(WHEELS, 0.0))

    def advance(self, time: float, dt: float) -> None:
        push = max(keyed(PUSH, time), -self.speed / dt)  # brakes do not reverse it
        turn, drift = keyed(TURN, time), keyed(DRIFT, time)
        yaw_rate = turn + (drift - self.drift) / dt
        self.speed += push * dt
        self.course += turn * dt
        self.drift = drift
        self.position = add(self.position, (math.sin(self.course), 0, math.cos(self.course)), self.speed * dt)
        inward = self.speed * turn
        self.pitch.pull(-0.0036 * (push * math.cos(drift) + inward * math.sin(drift)), dt)
        self.roll.pull(0.007 * (inward * math.cos(drift) - push * math.sin(drift)), dt)
        self.turn_wheels(time, yaw_rate, dt)

    def turn_wheels(self, time: float, yaw_rate: float, dt: float) -> None:
        left, forward = -self.speed * math.sin(self.drift), self.speed * math.cos(self.drift)
        lock = keyed(LOCK, time)
        # The front wheels point nearly where they are going, which in a drift is against the bend.
        aim = math.atan2(left + yaw_rate * AXLE, forward) + 0.1 * keyed(TURN, time) if self.speed else 0
        self.steer = mix(aim, self.steer, lock)
        for name, (x, z) in WHEELS.items():
            steer = self.steer if z > 0 else 0
            rolling = (forward - yaw_rate * x) * math.cos(steer) + (left + yaw_rate * z) * math.sin(steer)
            tread = rolling + (keyed(WHEELSPIN, time) if z < 0 else 0)
            self.spin[name] += tread * (1 - lock) / RADIUS * dt


def drive() -> dict[str, list[str]]:
    """Each animated value at each frame, as text. Angles are in degrees, and never wrap."""
    car, substeps = Car(), 50
    tracks: dict[str, list[str]] = {}
    for frame in FRAMES:
        angles = {"yaw": car.course + car.drift, "pitch": car.pitch.angle, "roll": car.roll.angle}
        for name, angle in {**angles, "steer": car.steer, **car.spin}.items():
            tracks.setdefault(name, []).append(number(math.degrees(angle)))
        tracks.setdefault("position", []).append(vector(car.position, 4))
        for time in steps((frame - 1) / FRAME_RATE, frame / FRAME_RATE, substeps)[1:]:
            car.advance(time, 1 / FRAME_RATE / substeps)
    return tracks


# ---- USD text


def number(x: float, digits: int = 3) -> str:
    return f"{round(x, digits) + 0.0:.10g}"


def vector(v: Vector, digits: int = 3) -> str:
    return "(" + ",".join(number(x, digits) for x in v) + ")"


def array(items: Iterable[object]) -> str:
    return "[" + ",".join(map(str, items)) + "]"


def prim(heading: str, *lines: str) -> str:
    inside = "".join(f"    {line}\n" for text in lines for line in text.splitlines())
    return f"{heading}\n{{\n{inside}}}\n"


def shaded_faces(mesh: Mesh) -> tuple[list[tuple[str, str]], list[list[int]]]:
    """Vertices as (point, normal), and faces. Normals are smooth except across edges over 40 degrees."""
    normals = [unit(mesh.area(corners)) for _, corners in mesh.faces]
    around: list[list[Vector]] = [[] for _ in mesh.points]
    for normal, (_, corners) in zip(normals, mesh.faces, strict=True):
        for i in corners:
            around[i].append(normal)
    vertices: dict[tuple[str, str], int] = {}
    faces = []
    for normal, (_, corners) in zip(normals, mesh.faces, strict=True):
        smooth = [unit(total(n for n in around[i] if dot(n, normal) > 0.766)) for i in corners]
        keys = [(vector(mesh.points[i]), vector(n, 2)) for i, n in zip(corners, smooth, strict=True)]
        faces.append([vertices.setdefault(key, len(vertices)) for key in keys])
    return list(vertices), faces


def mesh_prim(name: str, mesh: Mesh, looks: str) -> str:
    vertices, faces = shaded_faces(mesh)
    axes = list(zip(*mesh.points, strict=True))
    extent = [(pick(axes[0]), pick(axes[1]), pick(axes[2])) for pick in (min, max)]
    subsets = [
        prim(
            f'def GeomSubset "{material}" (prepend apiSchemas = ["MaterialBindingAPI"])',
            'uniform token elementType = "face"',
            'uniform token familyName = "materialBind"',
            f"int[] indices = {array(i for i, face in enumerate(mesh.faces) if face[0] == material)}",
            f"rel material:binding = <{looks}/{material}>",
        )
        for material in materials_of(mesh)
    ]
    return prim(
        f'def Mesh "{name}"',
        'uniform token subdivisionScheme = "none"',
        'uniform token subsetFamily:materialBind:familyType = "partition"',
        f"float3[] extent = {array(vector(corner) for corner in extent)}",
        f"int[] faceVertexCounts = {array(len(face) for face in faces)}",
        f"int[] faceVertexIndices = {array(i for face in faces for i in face)}",
        f"point3f[] points = {array(point for point, _ in vertices)}",
        f'normal3f[] normals = {array(normal for _, normal in vertices)} (interpolation = "vertex")',
        *subsets,
    )


def materials_of(*meshes: Mesh) -> list[str]:
    return sorted({material for mesh in meshes for material, _ in mesh.faces})


def material_prim(name: str, looks: str) -> str:
    colour, roughness, metallic = MATERIALS[name]
    shader = prim(
        'def Shader "surface"',
        'uniform token info:id = "UsdPreviewSurface"',
        f"color3f inputs:diffuseColor = {vector(colour)}",
        f"float inputs:roughness = {roughness}",
        f"float inputs:metallic = {metallic}",
        "token outputs:surface",
    )
    output = f"token outputs:surface.connect = <{looks}/{name}/surface.outputs:surface>"
    return prim(f'def Material "{name}"', output, shader)


def looks_prim(looks: str, *meshes: Mesh) -> str:
    return prim('def Scope "Looks"', *(material_prim(name, looks) for name in materials_of(*meshes)))


def transform(**operations: str | list[str]) -> str:
    """Transform operations, the outermost first. A list has a value for each frame."""
    lines = []
    for name, value in operations.items():
        attribute = f"{'double3' if name == 'translate' else 'double'} xformOp:{name}"
        if isinstance(value, str):
            lines.append(f"{attribute} = {value}")
        else:
            samples = ", ".join(f"{frame}: {item}" for frame, item in zip(FRAMES, value, strict=True))
            lines.append(f"{attribute}.timeSamples = {{{samples}}}")
    order = array(f'"xformOp:{name}"' for name in operations)
    return "\n".join([*lines, f"uniform token[] xformOpOrder = {order}"])


def wheel_prim(name: str, tracks: dict[str, list[str]]) -> str:
    x, z = WHEELS[name]
    hub, steer = vector((x, RADIUS, z)), tracks["steer"] if z > 0 else "0"
    model = prim(
        'def Xform "model" (prepend references = </Wheel>)', transform(rotateY="0" if x > 0 else "180")
    )
    return prim(
        f'def Xform "wheel_{name}"', transform(translate=hub, rotateY=steer, rotateX=tracks[name]), model
    )


def stage() -> str:
    tracks, shell, rubber, metal = drive(), body(), tyre(), rim()
    settings = [
        'doc = "A rally car that launches, drifts and brakes. Written by make_car.py."',
        'defaultPrim = "Car"',
        'upAxis = "Y"',
        "metersPerUnit = 1",
        f"startTimeCode = {FRAMES[0]}",
        f"endTimeCode = {FRAMES[-1]}",
        f"timeCodesPerSecond = {FRAME_RATE}",
        f"framesPerSecond = {FRAME_RATE}",
    ]
    wheel = prim(
        'class Xform "Wheel"',
        looks_prim("/Wheel/Looks", rubber, metal),
        mesh_prim("tyre", rubber, "/Wheel/Looks"),
        mesh_prim("rim", metal, "/Wheel/Looks"),
    )
    lean = transform(rotateX=tracks["pitch"], rotateZ=tracks["roll"])
    car = prim(
        'def Xform "Car"',
        transform(translate=tracks["position"], rotateY=tracks["yaw"]),
        looks_prim("/Car/Looks", shell),
        prim('def Xform "body"', lean, mesh_prim("shell", shell, "/Car/Looks")),
        *(wheel_prim(name, tracks) for name in WHEELS),
    )
    return "#usda 1.0\n(\n" + "".join(f"    {line}\n" for line in settings) + f")\n\n{wheel}\n{car}"


if __name__ == "__main__":
    Path(__file__).with_name("car.usda").write_text(stage(), encoding="utf-8", newline="\n")
