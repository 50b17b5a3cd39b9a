"""OpenUSD opens the shot.usda of a race, and finds each cluster's volume in its own frames alone."""

import json
import unittest
from pathlib import Path

import common
from pxr import Usd, UsdGeom, UsdVol

FRAMES = 24


class Race(unittest.TestCase):
    def test_each_cluster_is_a_volume_that_shows_only_in_its_frames(self):
        folder = common.scratch(self)
        common.run_coarse_race(folder, FRAMES)
        common.run(common.tool("usdchecker"), folder / "shot.usda")
        stage = Usd.Stage.Open(str(folder / "shot.usda"))
        clusters = [c for c in json.loads((folder / "report.json").read_text())["clusters"] if "dust" in c]
        self.assertTrue(any(cluster["first_frame"] > 2 for cluster in clusters))
        self.assertTrue(any(cluster["last_frame"] < FRAMES for cluster in clusters))
        volumes = {prim.GetName() for prim in stage.Traverse() if prim.IsA(UsdVol.Volume)}
        self.assertEqual(volumes, {"dust_closeup"} | {f"dust_{cluster['id']}" for cluster in clusters})

        for cluster in clusters:
            volume = UsdVol.Volume(stage.GetPrimAtPath(f"/fx/dust_{cluster['id']}"))
            shown = [
                f for f in range(1, FRAMES + 1) if volume.ComputeVisibility(f) != UsdGeom.Tokens.invisible
            ]
            self.assertEqual(shown, list(range(cluster["first_frame"], cluster["last_frame"] + 1)))
            for name in ("density", "vel"):
                files = UsdVol.OpenVDBAsset(stage.GetPrimAtPath(volume.GetFieldPath(name))).GetFilePathAttr()
                found = [Path(files.Get(frame).resolvedPath) for frame in shown]
                self.assertEqual(found, sorted((folder / "clusters" / cluster["id"]).glob("dust.*.vdb")))
