"""Python's zlib and OpenImageIO read our streams and pictures, and we read theirs."""

import struct
import unittest
import zlib

import common
import numpy as np


def samples():
    random = np.random.default_rng(1)
    yield b""
    yield bytes(300_000)
    yield random.bytes(140_000)
    yield random.geometric(0.5, 200_000).astype(np.uint8).tobytes()
    yield np.sin(np.arange(50_000) / 99).astype(np.float16).tobytes()
    yield (common.ROOT / "fx_grid.h").read_bytes()


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def plain_png(pixels, depth, colour_type, interlaced, extra):
    """A PNG without filters, of kinds that oiiotool does not write."""
    adam7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
    rows = b""
    for x, y, dx, dy in adam7 if interlaced else [(0, 0, 1, 1)]:
        for row in pixels[y::dy, x::dx]:
            bits = row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
            rows += b"\0" + np.packbits(bits).tobytes() if row.size else b""
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], depth, colour_type, 0, 0, interlaced)
    stream = zlib.compress(rows)
    body = chunk(b"IHDR", header) + extra + chunk(b"IDAT", stream[:5]) + chunk(b"IDAT", stream[5:])
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


class Files(unittest.TestCase):
    def setUp(self):
        self.folder = common.scratch(self)

    def convert(self, command, data, *arguments):
        (self.folder / "in").write_bytes(data)
        common.driver(command, self.folder / "in", self.folder / "out", *arguments)
        return (self.folder / "out").read_bytes()

    def read_with_oiio(self, png):
        """The samples of each pixel, scaled to 8 bits."""
        (self.folder / "a.png").write_bytes(png)
        dump = common.run("oiiotool", "--no-autopremult", "--dumpdata", self.folder / "a.png")
        rows = [line.split(":")[1].split("(")[1].strip(") ") for line in dump.splitlines() if "Pixel" in line]
        return np.rint(255 * np.array([row.replace(",", " ").split() for row in rows], float)).astype(
            np.uint8
        )

    def check_decoding(self, png):
        theirs = self.read_with_oiio(png)
        ours = np.frombuffer(self.convert("unpng", png), np.uint8).reshape(-1, 4)
        count = theirs.shape[1]
        np.testing.assert_array_equal(ours[:, :3], theirs[:, :3] if count > 2 else theirs[:, [0, 0, 0]])
        np.testing.assert_array_equal(ours[:, 3], 255 if count % 2 else theirs[:, -1])

    def test_zlib_reads_our_streams(self):
        for data in samples():
            stream = self.convert("deflate", data)
            self.assertEqual(zlib.decompress(stream), data)
            self.assertLess(len(stream), 1.05 * len(zlib.compress(data, 1)) + 16)

    def test_we_read_zlib_streams(self):
        for data in samples():
            for level, strategy in [(0, 0), (1, 0), (9, 0), (6, zlib.Z_FIXED), (6, zlib.Z_HUFFMAN_ONLY)]:
                packer = zlib.compressobj(level, strategy=strategy)
                stream = packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH) + packer.flush()
                self.assertEqual(self.convert("inflate", stream, len(data)), data)

    def test_oiio_reads_our_pictures(self):
        for channels in range(1, 5):
            y, x, c = np.indices((45, 67, channels))
            noise = np.random.default_rng(2).integers(0, 1 + y // 6, y.shape)
            pixels = (127 + 120 * np.sin(x / 9 + c) * np.cos(y / 7) + noise).astype(np.uint8)
            png = self.convert("png", pixels.tobytes(), 67, 45)
            np.testing.assert_array_equal(self.read_with_oiio(png), pixels.reshape(-1, channels))

    def test_we_read_every_kind_of_picture(self):
        random = np.random.default_rng(3)
        kinds = [
            (0, 1, (1, 2, 4, 8, 16)),
            (2, 3, (8, 16)),
            (3, 1, (1, 2, 4, 8)),
            (4, 2, (8, 16)),
            (6, 4, (8, 16)),
        ]
        for colour_type, channels, depths in kinds:
            for depth in depths:
                palette = chunk(b"PLTE", random.bytes(3 << min(depth, 8))) + chunk(b"tRNS", b"\x80")
                for interlaced, size in [(0, (5, 13)), (1, (11, 19)), (1, (2, 3))]:
                    with self.subTest(colour_type=colour_type, depth=depth, interlaced=interlaced):
                        pixels = random.integers(0, 1 << depth, (*size, channels))
                        extra = palette if colour_type == 3 else b""
                        self.check_decoding(plain_png(pixels, depth, colour_type, interlaced, extra))

    def test_we_read_a_transparent_colour(self):
        pixels = np.array([[[1, 2, 3], [1, 2, 4]]])
        png = plain_png(pixels, 8, 2, 0, chunk(b"tRNS", struct.pack(">3H", 1, 2, 3)))
        self.assertEqual(list(self.convert("unpng", png)), [1, 2, 3, 0, 1, 2, 4, 255])

    def test_we_read_a_real_texture(self):
        self.check_decoding(common.input_path("vehicles/Textures/colormap.png").read_bytes())
