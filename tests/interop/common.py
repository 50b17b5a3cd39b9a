"""What the interop tests share: where things are, and how to run them.

The tests have independent programs open what fx writes. Build first, then from the repository's top:

    /usr/bin/python3 -m unittest discover -s tests/interop -p 'test_[!u]*.py'   # needs pyopenvdb, numpy
    python3 -m unittest discover -s tests/interop -p 'test_usd*.py'             # needs pxr

$FX_BUILD names the build folder (default: build). $FX_INPUTS names the folder of other people's files;
the tests that need it are skipped without it.
"""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("FX_BUILD", "build")
FX = BUILD / "fx"


def input_path(relative: str) -> Path:
    """A file under $FX_INPUTS. Skips the test if that is not set."""
    if not os.environ.get("FX_INPUTS"):
        raise unittest.SkipTest("FX_INPUTS is not set")
    return Path(os.environ["FX_INPUTS"]).resolve() / relative


def scratch(test: unittest.TestCase) -> Path:
    """An empty folder that is removed when the test ends."""
    folder = Path(tempfile.mkdtemp(prefix="fx-interop-"))
    test.addCleanup(shutil.rmtree, folder)
    return folder


def tool(name: str) -> str:
    """A program beside this Python, as usdchecker is, or else on the PATH."""
    beside = Path(sys.executable).parent / name
    return str(beside) if beside.exists() else name


def run(*command: object) -> str:
    """Runs a command in the repository's top folder and returns its stdout. Fails unless it exits with 0."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True, timeout=900, check=False)
    if done.returncode != 0:
        raise AssertionError(f"{' '.join(words)} exited with {done.returncode}\n{done.stdout}\n{done.stderr}")
    return done.stdout


def fx(*arguments: object) -> str:
    """Runs the fx program and returns its stdout."""
    return run(FX, *arguments)


@functools.cache
def lasting_scratch() -> Path:
    """A folder that is removed when all the tests have ended."""
    folder = Path(tempfile.mkdtemp(prefix="fx-interop-"))
    atexit.register(shutil.rmtree, folder)
    return folder


def driver(*arguments: object) -> str:
    """Runs driver.c, which is compiled on first use."""
    program = lasting_scratch() / "driver"
    if not program.exists():
        run(os.environ.get("CC", "cc"), "-std=c99", "tests/interop/driver.c", "-lm", "-o", program)
    return run(program, *arguments)


def run_coarse_dust(folder: Path, frames: int) -> None:
    """Runs the dust shot on drive.usda, at low quality and without pictures."""
    source = ["examples/shots/dust.ini", "--input", input_path("vehicles/drive.usda")]
    settings = ["--set", "shot.quality=0.35", "--set", "preview.enabled=no"]
    fx("run", *source, *settings, "--frames", frames, "-o", folder)


def run_coarse_race(folder: Path, frames: int) -> None:
    """Runs the race on copies of drive.usda, at low quality and without pictures."""
    source = ["examples/shots/race.ini", "--input", input_path("vehicles/drive.usda")]
    keys = [
        "shot.quality=0.4",
        "shot.warm_up=0",
        "crowd.copy=yes",
        "preview.enabled=no",
        "clusters.linger=0.25",
        "clusters.size=8",
    ]
    fx("run", *source, *(word for key in keys for word in ("--set", key)), "--frames", frames, "-o", folder)
