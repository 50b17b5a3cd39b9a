"""A small concave mesh with colours, which mesh_driver.c writes for other programs to read."""

import os
from pathlib import Path

import common

CORNERS = [(0, 0), (4, 0), (4, 3), (2, 1), (0, 3)]
COLOUR = (1, 0.2, 0)
NORMAL = (0.6, 0, 0.8)


def write(path: Path, origin: tuple[float, float, float]) -> None:
    folder = common.lasting_scratch()
    program, source = folder / "mesh_driver", folder / "notch.obj"
    if not program.exists():
        common.run(
            os.environ.get("CC", "cc"), "-std=c99", "tests/interop/mesh_driver.c", "-lm", "-o", program
        )
        colour = " ".join(map(str, COLOUR))
        source.write_text("".join(f"v {x} {y} 5 {colour}\n" for x, y in CORNERS) + "f 1 2 3 4 5\n")
    common.run(program, source, path, *origin)
