"""fx away from its checkout: installed, found by pkg-config and CMake, fetched by CMake, and loaded by Python."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest

import common

BUILD = f"BUILD={os.path.relpath(common.BUILD, common.ROOT)}"
PROGRAM = """#define FX_IMPLEMENTATION
#include <fx_grid.h>
#include <stdio.h>
int main(void) { return printf("%.1f\\n", fx_quat_from_turn(fx_v3(0, 2 * FX_PI / 3, 0)).w) < 0; }
"""


class Install(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        first, cls.prefix = common.lasting_scratch() / "first", common.lasting_scratch() / "moved here"
        common.run("make", "install", BUILD, f"PREFIX={first}")
        first.rename(cls.prefix)
        cls.version = common.run(cls.prefix / "bin/fx", "--version").split()[1]

    def setUp(self):
        self.desk = common.scratch(self)
        (self.desk / "main.c").write_text(PROGRAM)

    def run_here(self, *command):
        path = f"{self.prefix}/bin:{os.environ['PATH']}"
        words = [str(word) for word in command]
        environment = os.environ | {"PATH": path, "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig"}
        return subprocess.run(
            words, cwd=self.desk, env=environment, capture_output=True, text=True, check=False
        )

    def build_with_cmake(self, lines, *options):
        (self.desk / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.14)\nproject(mine C)\n{lines}\n"
            "add_executable(mine main.c)\ntarget_link_libraries(mine fx::fx)\n"
        )
        common.run("cmake", "-S", self.desk, "-B", self.desk / "build", *options)
        common.run("cmake", "--build", self.desk / "build")
        self.assertEqual(common.run(self.desk / "build/mine"), "0.5\n")

    def test_every_header_and_the_program_name_one_version(self):
        headers = sorted((self.prefix / "include").iterdir())
        self.assertEqual([header.read_text().split()[2] for header in headers], [self.version] * 8)

    def test_a_bare_name_finds_the_installed_shot_and_ones_own_comes_first(self):
        command = ["fx", "run", "dust.ini", "--frames", 2, "--set", "shot.quality=0.3"]
        done = self.run_here(*command)
        self.assertIn(f"{self.prefix}/share/fx/shots/dust.ini", done.stderr)
        self.assertEqual(len(list(self.desk.glob("out/dust/dust.*.vdb"))), 2, done.stderr)
        (self.desk / "dust.ini").write_text("[shot]\nmine = 1\n")
        self.assertRegex(self.run_here(*command).stderr, r"dust.ini:2.*mine")
        self.assertRegex(self.run_here("fx", "run", "./mud.ini").stderr, r"mud.ini.*No such file")

    def test_pkg_config(self):
        self.assertEqual(self.run_here("pkg-config", "--modversion", "fx").stdout.strip(), self.version)
        flags = shlex.split(self.run_here("pkg-config", "--cflags", "--libs", "fx").stdout)
        common.run("cc", self.desk / "main.c", *flags, "-o", self.desk / "mine")
        self.assertEqual(common.run(self.desk / "mine"), "0.5\n")

    def test_find_package(self):
        where = f"-DCMAKE_PREFIX_PATH={self.prefix}"
        self.build_with_cmake(
            f"find_package(fx 1.0 REQUIRED)\nfind_package(fx {self.version} EXACT REQUIRED)", where
        )
        with self.assertRaisesRegex(AssertionError, "requested version"):
            self.build_with_cmake("find_package(fx 99 REQUIRED)", where)

    def test_cmake_installs_the_same_package(self):
        common.run("cmake", "-S", common.ROOT, "-B", self.desk / "own")
        common.run("cmake", "--install", self.desk / "own", "--prefix", self.desk / "prefix")
        for folder in ("include", "lib"):
            common.run("diff", "-r", self.prefix / folder, self.desk / "prefix" / folder)

    def test_fetch_content_from_a_git_url(self):
        origin = self.desk / "origin"
        origin.mkdir()
        for file in [*common.ROOT.glob("fx_*.h"), common.ROOT / "CMakeLists.txt"]:
            shutil.copy(file, origin)
        git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "fx"]):
            common.run(*git, *words)
        self.build_with_cmake(
            f"include(FetchContent)\nFetchContent_Declare(fx GIT_REPOSITORY {origin.as_uri()} GIT_TAG main)\n"
            "FetchContent_MakeAvailable(fx)"
        )


class Shared(unittest.TestCase):
    def test_smoke_written_through_numpy_rises(self):
        folder = common.scratch(self)
        common.run("make", "shared", f"BUILD={folder}", "CFLAGS=-O0")
        names = re.findall(r" [A-Z] (\w+)", common.run("nm", "-D", "--defined-only", folder / "libfx.so"))
        self.assertIn("fx_marks_bake", names)
        self.assertEqual([name for name in names if not name.startswith("fx_")], [])
        printed = common.run(sys.executable, "examples/python/smoke.py", folder / "libfx.so")
        frames = [[float(n) for n in found] for found in re.findall(r"([\d.]+) kg at ([\d.]+) m", printed)]
        self.assertEqual(len(frames), 24)
        self.assertAlmostEqual(frames[0][0], 8**3 * 0.06**3, delta=0.003)
        self.assertGreater(frames[-1][1], frames[0][1] + 0.3)
