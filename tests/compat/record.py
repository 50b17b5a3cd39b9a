"""Records what a release promises and stores, once, as it is made: python3 tests/compat/record.py build

Write the release's callers and results/*.ini first, and run `make`.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

HEADERS = sorted(Path().glob("fx_*.h"))
BUILD = Path(sys.argv[1]).resolve()
RELEASE = Path("fx_grid.h").read_text().split()[2]
FOLDER = Path("tests/compat") / RELEASE
OPENING = """/* Every public declaration of fx {}, as record.py found it. */
{}
#define HOLDS(name, condition) typedef char name[(condition) ? 1 : -1];
#define SAME(a, b) __builtin_types_compatible_p(__typeof__(a), __typeof__(b))
#define VALUE(name, value) HOLDS(value_##name, name == value)
#define TYPE(name) HOLDS(type_##name, SAME(name, old_##name))
#define FIELD(type, name) HOLDS(type##_has_##name, SAME(((type *)0)->name, ((struct old_##type *)0)->name))
#define AFTER(type, last, name) FIELD(type, name) HOLDS(type##_##name##_follows, offsetof(type, last) < offsetof(type, name))
"""


def run(*command, **options):
    return subprocess.run(
        [str(word) for word in command], check=True, text=True, stdout=subprocess.PIPE, **options
    ).stdout


def struct_checks(name, body):
    members = [re.sub(r"\(\*(\w+)\)\(.*\)|\[.*?\]", r"\1", member) for member in body.split(";")[:-1]]
    fields = [re.findall(r"\w+", part)[-1] for member in members for part in member.split(",")]
    later = [f"AFTER({name}, {last}, {field})" for last, field in pairwise(fields)]
    return [f"struct old_{name} {{{body}}};", f"FIELD({name}, {fields[0]})", *later]


def enum_checks(body):
    value = -1
    for member in body.split(","):
        name, _, given = member.partition("=")
        value = int(given) if given else value + 1
        if not name.strip().endswith("_COUNT"):  # those may grow
            yield f"VALUE({name.strip()}, {value})"


def header_checks(header):
    text = re.sub(
        r"/\*.*?\*/", "", header.read_text().split("#if defined(FX_IMPLEMENTATION)")[0], flags=re.DOTALL
    )
    for macro in dict.fromkeys(re.findall(r"#define (FX_\w+) ", text)):
        yield f"#ifndef {macro}\n#error {macro} is gone\n#endif"
    text = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    for result, name, arguments in re.findall(
        r"(?:FX_LINKAGE|FXI_INLINE|typedef) ([\w *]+?)(fx_\w+)(\(.*?\)) ?[;{]", text
    ):
        yield f"typedef {result}old_{name}{arguments}; TYPE({name})"
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", text):
        yield from struct_checks(name, body)
    for body in re.findall(r"enum (?:\w+ )?\{(.*?)\}", text):
        yield from enum_checks(body)


def record_results(shot):
    """A results folder remembers its shot's path, so it is made away from the checkout."""
    with tempfile.TemporaryDirectory() as desk:
        shutil.copytree(FOLDER / "shots", f"{desk}/shots")
        Path(desk, "results").mkdir()
        shutil.copy(shot, f"{desk}/results")
        run(BUILD / "fx", "run", f"results/{shot.name}", "--frames", 2, "-o", "out", cwd=desk)
        for name in ("index.html", "report.json", ".fx/lock"):
            Path(desk, "out", name).unlink()
        shutil.rmtree(shot.with_suffix(""), ignore_errors=True)
        shutil.copytree(f"{desk}/out", shot.with_suffix(""))


includes = "\n".join(f'#include "{header}"' for header in HEADERS)
checks = [line for header in HEADERS for line in header_checks(header)]
(FOLDER / "declarations.inc").write_text(OPENING.format(RELEASE, includes) + "\n".join(checks) + "\n")

commands = re.findall(r"^  ([a-z]+) ", run(BUILD / "fx", "--help"), flags=re.MULTILINE)
helps = "".join(run(BUILD / "fx", command, "--help") for command in commands)
facts = run("awk", "-f", "tests/compat/commands.awk", input=helps).splitlines(keepends=True)
(FOLDER / "commands.txt").write_text("".join(dict.fromkeys(facts)))

(FOLDER / "stored").mkdir(exist_ok=True)
for source in (FOLDER / "callers").glob("*.c"):
    run(BUILD / "compat" / RELEASE / "callers" / source.stem, FOLDER / "stored", "--record")

shutil.copytree(
    "examples/shots", FOLDER / "shots", ignore=shutil.ignore_patterns("*.py", "__*"), dirs_exist_ok=True
)
for shot in (FOLDER / "results").glob("*.ini"):
    record_results(shot)
