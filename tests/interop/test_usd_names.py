"""Hostile names stay text, as each format's own parser sees it: JSON, HTML, CSV, USD and the shell."""

import csv
import html.parser
import io
import json
import math
import os
import shutil
import subprocess
import unittest

import common
from pxr import Sdf, Usd, UsdGeom

SAMPLES = common.ROOT / "tests" / "samples"
ODD = "=1+1 \"a\" 'b' <script>c() $(touch hit) `touch hit` %s%n%j @d@@@ & é"
LINES = "e\nf\r\ng"
NOT_UTF8 = os.fsdecode(b"h\xff\xc3(")
NOT_FOR_USD = (LINES, NOT_UTF8, "j\\k")  # as the names of files that it refers to
NAMES = (ODD, "-i", *NOT_FOR_USD)
SMOKE = "[shot]\npreset = smoke\nend = 1\n[emitter]\nradius = 0.5\n[gas]\ncell_size = 0.4\n[preview]\nwidth = 16\n"


def as_text(name):
    """fx takes a byte that is not part of UTF-8 for Latin-1."""
    return "".join(chr(ord(c) - 0xDC00) if 0xDC80 <= ord(c) <= 0xDCFF else c for c in name)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def strings_of(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return "\0".join(map(strings_of, value))
    return str(value)


def tyre_at(x, z):
    """As OBJ."""
    turns = [2 * math.pi * step / 16 for step in range(16)]
    corners = [
        (x + side, 0.3 + 0.3 * math.cos(a), z + 0.3 * math.sin(a)) for side in (-0.1, 0.1) for a in turns
    ]
    faces = [(i - 32, (i + 1) % 16 - 32, (i + 1) % 16 - 16, i - 16) for i in range(16)]
    lines = [("v", *corner) for corner in corners] + [("f", *face) for face in faces]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.scripts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, data):
        if self.cdata_elem == "script":
            self.scripts.append(data)


class Names(unittest.TestCase):
    def setUp(self):
        self.folder = common.scratch(self)

    def tearDown(self):
        self.assertEqual(list(self.folder.rglob("hit")), [])

    def write(self, name, text):
        (self.folder / name).write_bytes(os.fsencode(text))
        return f"./{name}"

    def call(self, *words, status=0, **environment):
        done = subprocess.run(
            list(map(str, words)),
            cwd=self.folder,
            env={**os.environ, "OMP_NUM_THREADS": "1", **environment},
            capture_output=True,
            timeout=900,
            check=False,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr.decode(errors="replace") if status else done.stdout.decode("utf-8")

    def fx(self, *words, **options):
        return self.call(common.FX, *words, **options)

    def open_all_usd(self, folder):
        files = list(folder.glob("*.usda"))
        self.assertTrue(files)
        for index, file in enumerate(
            files
        ):  # under a plain name, since Python cannot give OpenUSD every path
            self.assertTrue(Sdf.Layer.FindOrOpen(str(shutil.copy(file, self.folder / f"copy{index}.usda"))))
            (self.folder / f"copy{index}.usda").unlink()

    def write_model(self, file, name):
        """skin.gltf, with that name for its part, joint, camera, clip and an attribute."""
        model = read_json(SAMPLES / "skin.gltf")
        for item in (*model["nodes"], *model["animations"]):
            item["name"] = name
        model["meshes"][0]["primitives"][0]["attributes"][name] = 0
        return self.write(file, json.dumps(model, ensure_ascii=False))

    def test_info_is_json(self):
        for name in NAMES:
            with self.subTest(name=name):
                model = self.write_model(name + ".gltf", name)
                facts = json.loads(self.fx("info", model, "--clip", name))
                self.assertEqual(facts["clips"], [as_text(name)])
                self.assertEqual(facts["parts"][0]["path"], "/" + as_text(name))
                self.assertIn(as_text(name), facts["attributes"])
                self.assertIn(as_text(name), facts["joints"][0]["name"])
                self.assertIn(as_text(name), facts["cameras"][0])

        volume = (SAMPLES / "puff.vdb").read_bytes().replace(b"density", b'"\n\\<\xff%s')
        (self.folder / "a.vdb").write_bytes(volume)
        self.assertEqual(json.loads(self.fx("info", "a.vdb"))["grids"][0]["name"], '"\n\\<\xff%s')

    def run_shot(self, name):
        """The name is that of the shot, its folder, its input, a part, a clip and some sections."""
        model = self.write_model(name + ".gltf", name)
        shot = self.write(name + ".ini", SMOKE)
        keys = (f"emitter.{name}.radius=0.5", f"collider.{name}.file={model}", f"collider.{name}.parts=*")
        keys = [key.replace("=", "", name.count("=")) for key in keys]  # the first = ends a key
        sets = [word for key in keys for word in ("--set", key)]
        self.fx("run", shot, "--input", model, "-o", f"./{name}", *sets)
        return self.folder / name

    def test_a_shots_results(self):
        plain = Page(self.run_shot("plain") / "index.html")
        for name in NAMES:
            with self.subTest(name=name):
                results = self.run_shot(name)
                self.assertIn(as_text(name), strings_of(read_json(results / "report.json")))
                page = Page(results / "index.html")
                self.assertEqual(page.tags, plain.tags)
                self.assertEqual(page.scripts[1:], plain.scripts[1:])
                self.assertIn(as_text(name), json.loads(page.scripts[0])["title"])
                self.open_all_usd(results)

    def test_a_usd_input_as_a_sublayer(self):
        shot = self.write("a.ini", SMOKE)
        command = ("run", shot, "-o", "out", "--overwrite", "--set", "output.with_input=yes", "--input")
        pillar = (SAMPLES / "pillar.usda").read_text()
        for name in (ODD, "-i"):
            self.fx(*command, self.write(name + ".usda", pillar))
            layer = Sdf.Layer.OpenAsAnonymous(str(self.folder / "out" / "shot.usda"))
            self.assertEqual(list(layer.subLayerPaths), [f"{self.folder.resolve()}/{name}.usda"])
        for name in NOT_FOR_USD:
            self.assertIn("rename it", self.fx(*command, self.write(name + ".usda", pillar), status=1))

    def test_hidden_prims(self):
        """A collider that the shot moves is hidden by its path, which may be one that USD does not allow."""
        pillar = (SAMPLES / "pillar.usda").read_text()
        mesh = pillar[pillar.index("def Mesh") :]
        names = ('a" {} def "b', "c\\nd", NOT_UTF8, "0", "e", "f\u00e9")
        inside = "".join(mesh.replace('"pillar"', f"'{name}'") for name in names)
        model = self.write("a.usda", f'#usda 1.0\ndef "top" {{\n{inside}}}\n{inside}')
        keys = "[output]\nwith_input = yes\n[collider]\nparts = *\noffset = 1 0 0\n"
        self.fx("run", self.write("a.ini", SMOKE + keys), "-o", "out", "--input", model)
        layer = Sdf.Layer.OpenAsAnonymous(str(self.folder / "out" / "shot.usda"))
        self.assertEqual(set(layer.rootPrims.keys()), {"fx", "set", "Render", "top", "e", "f\u00e9"})
        self.assertEqual(set(layer.rootPrims["top"].nameChildren.keys()), {"e", "f\u00e9"})

    def test_wheels_are_csv(self):
        names = (f"{ODD},{index}" for index in range(4))
        obj = "o body\nv -1 0.5 -2\nv 1 0.5 -2\nv 0 1 2\nf 1 2 3\n"
        for name, (x, z) in zip(names, ((-1, -1.5), (1, -1.5), (-1, 1.5), (1, 1.5))):
            obj += f"o {name}\n" + tyre_at(x, z)
        shot = self.write("a.ini", f"[shot]\nend = 2\n[vehicle.{ODD}]\nparts = *\n")
        text = self.fx("wheels", shot, "--set", f"shot.input={self.write('car.obj', obj)}")
        rows = list(csv.DictReader(io.StringIO(text), strict=True))
        self.assertEqual([row["wheel"] for row in rows], ["FL", "FR", "RL", "RR"] * 2)
        self.assertTrue(all(len(row) == 10 for row in rows))

    def test_a_surfaces_attributes(self):
        columns = ",".join('"' + name.replace('"', '""') + '"' for name in (ODD, "-i", NOT_UTF8))
        self.write("drops.1.csv", f"x,y,z,{columns}\n0,0,0,1,2,3\n")
        for name in (ODD, "-i"):
            self.fx("surface", "drops.#.csv", "--radius", 1, "-o", f"./{name}.#.usda")
            stage = Usd.Stage.Open(str(self.folder / f"{name}.usda"))
            mesh = UsdGeom.Mesh(stage.GetPrimAtPath("/fx/surface"))
            self.assertGreater(len(mesh.GetPointsAttr().Get(1)), 0)
            values = [var.Get(1)[0] for var in UsdGeom.PrimvarsAPI(mesh).GetPrimvarsWithValues()]
            self.assertEqual(sorted(round(value) for value in values), [1, 2, 3])
        for name in NOT_FOR_USD:
            said = self.fx("surface", "drops.#.csv", "--radius", 1, "-o", f"./{name}.#.usda", status=1)
            self.assertIn("rename it", said)

    def test_job_scripts(self):
        for name in NAMES:
            with self.subTest(name=name):
                shot = self.write(name + ".ini", SMOKE)
                self.fx("farm", shot, "-o", f"./{name}", "--set", f"farm.account={ODD}")
                farm = self.folder / name / "farm"
                self.call("sh", "-n", farm / "submit.sh")
                self.call("sh", farm / "run.sh")
                self.assertTrue((self.folder / name / "smoke.0001.vdb").exists())
                command = read_json(farm / "tasks.json")["tasks"][0]["command"]
                self.assertIn(as_text(name) + ".ini", strings_of(command))
