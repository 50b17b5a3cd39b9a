"""Makes this folder's binary files, and skin.gltf. Run it with a Python that has pyopenvdb.

The folder holds a small sound file of each format, and bombs, whose names begin so. The tests cut and spoil
them, and the fuzzers start from them.
"""

import base64
import gzip
import json
import struct
import zipfile
import zlib
from pathlib import Path

import pyopenvdb

HERE = Path(__file__).resolve().parent
TRIANGLE = (0, 0, 0, 1, 0, 0, 0, 1, 0)


def write(name, *parts):
    (HERE / name).write_bytes(b"".join(parts))


def png(width, height, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 9)) + chunk(b"IEND", b"")


def make_pictures():
    write("ramp.png", png(4, 5, b"".join(bytes([kind, *range(12)]) for kind in range(5))))
    write("bomb-holds-more.png", png(4, 5, bytes(1 << 20)))
    write("bomb-holds-less.png", png(11000, 11000, bytes(100)))
    write("bomb-too-wide.png", png(2**31 - 1, 2**31 - 1, bytes(100)))


def make_gltf():
    """A textured triangle with a skin, a morph target and a clip."""
    arrays = [
        ("VEC3", "f", TRIANGLE),
        ("SCALAR", "H", (0, 1, 2)),
        ("VEC2", "f", (0, 0, 1, 0, 0, 1)),
        ("VEC4", "B", (0,) * 12),
        ("VEC4", "f", (1, 0, 0, 0) * 3),
        ("SCALAR", "f", (0, 1)),
        ("VEC4", "f", (0, 0, 0, 1, 0, 1, 0, 0)),
    ]
    data, views, accessors = b"", [], []
    for kind, code, values in arrays:
        packed = struct.pack(f"<{len(values)}{code}", *values)
        count = len(values) // (1 if kind == "SCALAR" else int(kind[3]))
        number = {"f": 5126, "H": 5123, "B": 5121}[code]
        accessors.append({"bufferView": len(views), "componentType": number, "count": count, "type": kind})
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": len(packed)})
        data += packed + bytes(-len(packed) % 4)
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5123}, "values": {"bufferView": 0}}
    accessors.append({"componentType": 5126, "count": 3, "type": "VEC3", "sparse": sparse})
    attributes = {"POSITION": 0, "TEXCOORD_0": 2, "JOINTS_0": 3, "WEIGHTS_0": 4}
    primitive = {"attributes": attributes, "indices": 1, "material": 0, "targets": [{"POSITION": 7}]}
    channel = {"sampler": 0, "target": {"node": 1, "path": "rotation"}}

    def uri(content):
        return "data:application/octet-stream;base64," + base64.b64encode(content).decode()

    model = {
        "asset": {"version": "2.0"},
        "nodes": [{"name": "flag", "mesh": 0, "skin": 0}, {"name": "pole", "children": [2]}, {"camera": 0}],
        "meshes": [{"primitives": [primitive], "weights": [0.5]}],
        "skins": [{"joints": [1]}],
        "cameras": [{"type": "perspective", "perspective": {"yfov": 0.7, "znear": 0.1}}],
        "animations": [{"name": "wave", "samplers": [{"input": 5, "output": 6}], "channels": [channel]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"source": 0}],
        "images": [{"uri": uri((HERE / "ramp.png").read_bytes())}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": len(data)}],
    }
    text = json.dumps(model, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    head = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(data), len(text), b"JSON")
    write("skin.glb", head, text, struct.pack("<I4s", len(data), b"BIN"), data)
    model["buffers"][0]["uri"] = uri(data)
    write("skin.gltf", json.dumps(model, separators=(",", ":")).encode(), b"\n")


def make_meshes():
    header = (
        b"ply\nformat binary_big_endian 1.0\nelement vertex 3\n"
        b"property float x\nproperty float y\nproperty float z\n"
        b"element face 1\nproperty list uint int vertex_indices\nend_header\n"
    )
    write("binary.ply", header, struct.pack(">9f4I", *TRIANGLE, 3, 0, 1, 2))
    write("binary.stl", b"a triangle".ljust(80), struct.pack("<I12fH", 1, 0, 0, 1, *TRIANGLE, 0))
    write(
        "binary.vtk",
        b"# vtk DataFile Version 5.1\ndrops\nBINARY\nDATASET UNSTRUCTURED_GRID\nPOINTS 3 float\n",
        struct.pack(">9f", *TRIANGLE),
        b"\nPOINT_DATA 3\nVECTORS velocity double\n",
        struct.pack(">9d", *TRIANGLE),
        b"\n",
    )


def houdini_tokens(value):
    """Houdini's binary JSON."""
    if isinstance(value, list):
        return b"[" + b"".join(map(houdini_tokens, value)) + b"]"
    if isinstance(value, dict):
        return b"{" + b"".join(houdini_tokens(part) for pair in value.items() for part in pair) + b"}"
    if isinstance(value, str):
        return b"'" + bytes([len(value)]) + value.encode()
    if value is None or isinstance(value, bool):
        return {None: b"\0", False: b"0", True: b"1"}[value]
    return struct.pack("<Bi", 0x13, value) if isinstance(value, int) else struct.pack("<Bf", 0x19, value)


def blosc_container(data, spaces):
    """One chunk, of one block of LZ4: the data as literals, and then a run of spaces."""

    def count(number):
        return b"\xff" * ((number - 15) // 255) + bytes([(number - 15) % 255])

    block = b"\xff" + count(len(data) + 1) + data + b" \1\0" + count(spaces - 10) + b"\x50     "
    size = len(data) + spaces
    chunk = struct.pack("<4B5I", 2, 1, 0x30, 1, size, size, 24 + len(block), 20, len(block)) + block
    return b"scf1" + bytes(8) + chunk + struct.pack(">3Q", size, size, 16) + b"1fcs"


def make_houdini():
    text = (HERE / "json.geo").read_bytes()
    binary = b"\x7fNSJb" + houdini_tokens(json.loads(text))
    write("json.bgeo", binary)
    write("json.bgeo.gz", gzip.compress(binary, mtime=0))
    write("json.geo.sc", blosc_container(text, 100))
    write("bomb-holds-more.bgeo.gz", gzip.compress(bytes(1 << 20), mtime=0)[:-4], struct.pack("<I", 100))
    write("bomb.bgeo.gz", gzip.compress(bytes(1 << 20), mtime=0)[:-4], struct.pack("<I", 2000 << 20))
    counts = struct.pack(">9I", 5, 2, 0, 0, 0, 1, 0, 0, 0)
    velocity = struct.pack(">H1sHI3f", 1, b"v", 3, 5, 0, 0, 0)
    write("classic.bgeo", b"BgeoV", counts, velocity, struct.pack(">14f", *range(14)), b"\0\xff")


def make_packages():
    def pack(name, members):
        with zipfile.ZipFile(HERE / name, "w") as package:
            for member, content, method in members:
                package.writestr(zipfile.ZipInfo(member), content, method)

    root = '#usda 1.0\ndef "a" (references = @./set/pillar.usda@</pillar>) {}\n'
    pillar = ("set/pillar.usda", (HERE / "pillar.usda").read_bytes(), zipfile.ZIP_DEFLATED)
    pack("pillar.usdz", [("root.usda", root, zipfile.ZIP_STORED), pillar])
    pack("bomb.usdz", [("root.usda", "#usda 1.0" + " " * (9 << 20), zipfile.ZIP_DEFLATED)])
    pack("bomb-cycle.usdz", [("a.usda", "#usda 1.0\n(subLayers = [@a.usda@])", zipfile.ZIP_STORED)])


def make_volume():
    grid = pyopenvdb.FloatGrid()
    grid.name = "density"
    grid.fill((8, 0, 0), (15, 7, 7), 0.5)
    grid.fill((1, 1, 1), (5, 5, 5), 2.0)
    pyopenvdb.write(str(HERE / "puff.vdb"), grids=[grid])


if __name__ == "__main__":
    make_pictures()
    make_gltf()
    make_meshes()
    make_houdini()
    make_packages()
    make_volume()
