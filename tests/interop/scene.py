"""What driver.c writes, as formulas of local positions in metres, and the files' axes to try it in."""

import numpy as np

CELL = 0.125

Y_UP = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]], float)
Y_UP_FAR = np.array([[1, 0, 0, 10000.01], [0, 1, 0, 3], [0, 0, 1, -10000.07]], float)
Z_UP_CENTIMETRES_FAR = np.array([[100, 0, 0, 1000000.3], [0, 0, -100, -77], [0, 100, 0, 5]], float)
TURNED = np.array([[1.6, 0, 1.2, 4], [0, 2, 0, 5], [-1.2, 0, 1.6, 6]], float)


def argument(matrix: np.ndarray) -> str:
    return " ".join(map(str, matrix.flat))


def to_file(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :3].T + matrix[:, 3]


def puff(p: np.ndarray) -> np.ndarray:
    return np.maximum(0, 1 - np.linalg.norm(p - (-0.3, 0.2, 0.45), axis=-1) / 0.9) * (3 + p[:, 0] - p[:, 2])


def breeze(p: np.ndarray) -> np.ndarray:
    x, y, z = p.T
    return np.stack([1 + x + 2 * y, z - 3 * y, x - 2 + 0.5 * z], axis=-1)


def ball(p: np.ndarray) -> np.ndarray:
    return np.clip(np.linalg.norm(p, axis=-1) - 2.5, -3 * CELL, 3 * CELL)


def dilated(mask: np.ndarray, reach: int) -> np.ndarray:
    """Grown along each axis. The mask must be clear for `reach` cells at its sides."""
    for axis in range(3):
        mask = np.any([np.roll(mask, by, axis) for by in range(-reach, reach + 1)], axis=0)
    return mask
