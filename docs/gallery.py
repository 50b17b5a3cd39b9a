"""Runs the shots and examples of pictures/pictures.txt, and joins their frames into docs/pictures/NAME.jpg.

It needs oiiotool, from OpenImageIO. `make gallery` builds the programs and runs this with no names.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs/pictures"
JPEG_QUALITY = 78


class Picture(NamedTuple):
    name: str
    source: str
    width: int  # pixels, of the whole
    across: int  # frames in a row
    frames: list[str]
    keys: list[str]


def read_table() -> list[Picture]:
    text = (PICTURES / "pictures.txt").read_text().replace("\\\n", " ")
    rows = [line.split() for line in text.splitlines() if line.strip() and not line.startswith("#")]
    return [
        Picture(name, source, int(width), int(across), frames.split(","), keys)
        for name, source, width, across, frames, *keys in rows
    ]


def run_source(picture: Picture, build: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if picture.source.endswith(".ini"):
        sets = [word for key in picture.keys for word in ("--set", key)]
        command = [build / "fx", "run", ROOT / "examples/shots" / picture.source, "-o", folder, *sets]
    else:
        command = [build / picture.source, folder]
    subprocess.run(command, check=True)


def without_metadata(jpeg: bytes) -> bytes:
    """Drops comments, and every application segment but JFIF's: they hold dates and command lines."""
    kept, at = jpeg[:2], 2
    while (marker := jpeg[at + 1]) != 0xDA:  # the scan
        end = at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")
        if not (0xE1 <= marker <= 0xEF or marker == 0xFE):
            kept += jpeg[at:end]
        at = end
    return kept + jpeg[at:]


def join_frames(picture: Picture, folder: Path) -> None:
    stem = "preview." if picture.source.endswith(".ini") else ""
    files = [folder / f"{stem}{frame}.png" for frame in picture.frames]
    layout = ["--mosaic", f"{picture.across}x{len(files) // picture.across}"] if len(files) > 1 else []
    joined = folder / "joined.jpg"
    saving = ["--resize", f"{picture.width}x0", "--compression", f"jpeg:{JPEG_QUALITY}", "-o", joined]
    subprocess.run(["oiiotool", *files, *layout, *saving], check=True)
    (PICTURES / f"{picture.name}.jpg").write_bytes(without_metadata(joined.read_bytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the pictures to make; by default, all")
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="where the programs are")
    parser.add_argument("--out", type=Path, default=ROOT / "out", help="gets a folder for each picture's run")
    parser.add_argument("--no-run", action="store_true", help="take the frames that are already there")
    options = parser.parse_args()
    table = {picture.name: picture for picture in read_table()}
    if unknown := [name for name in options.names if name not in table]:
        parser.error(f"pictures.txt has no picture called {unknown[0]}")
    if not shutil.which("oiiotool"):
        sys.exit("The gallery needs oiiotool; Debian's package is openimageio-tools.")
    for name in options.names or table:
        folder = options.out / name
        try:
            if not options.no_run:
                run_source(table[name], options.build, folder)
            join_frames(table[name], folder)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{name}.jpg was not made: {error}")


if __name__ == "__main__":
    main()
