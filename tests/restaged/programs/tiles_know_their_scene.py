"""Each satellite scene lists its tiles, and each tile points back. Dropping a scene frees none."""

import gc

import torch
from layers import FIXED


class Tile:
    def __init__(self, scene, rows):
        self.scene, self.rows = scene, rows

    def vegetation(self):
        red, infrared = self.scene.bands[2:4, self.rows]
        return ((infrared - red) / (infrared + red)).mean().item()


class Scene:
    def __init__(self, side):
        self.bands = torch.zeros(6, side, side, device="cuda")  # culprit
        self.tiles = [Tile(self, slice(top, top + 1372)) for top in range(0, side, 1372)]


def survey(days):
    for _ in range(days):
        scene = Scene(8232)
        yield max(tile.vegetation() for tile in scene.tiles)
        del scene
        if FIXED:
            gc.collect()
        torch.cuda.empty_cache()


print(list(survey(12)))
