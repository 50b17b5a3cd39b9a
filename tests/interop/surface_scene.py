"""Particles for the tests of fx surface: a ball that moves along x."""

from pathlib import Path

import numpy as np

RADIUS = 0.5  # to the outermost particles' centres
SPACING = 0.05
SPEED = 2.4  # units a second


def centre(frame: int) -> np.ndarray:
    return np.array([3 + SPEED * frame / 24, -2, 1])


def write_ball(path: Path, frame: int, empty: bool = False) -> None:
    """A PLY of particles with a velocity, and a "heat" that is their height in the ball."""
    points = (np.indices((23, 23, 23)).reshape(3, -1).T - 11) * SPACING
    points = points[np.linalg.norm(points, axis=1) < (0 if empty else RADIUS)]
    rows = np.column_stack([points + centre(frame), np.tile([SPEED, 0, 0], (len(points), 1)), points[:, 1]])
    names = ("x", "y", "z", "vx", "vy", "vz", "heat")
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [f"property float {name}" for name in names] + ["end_header", ""]
    path.write_bytes("\n".join(header).encode() + rows.astype("<f4").tobytes())
