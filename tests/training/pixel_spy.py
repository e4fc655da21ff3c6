"""An ms-swift plugin that writes down the pixels that reach the vision model, and whether it was sampling."""

import hashlib
import json
import traceback
from pathlib import Path

from transformers.models.idefics3.modeling_idefics3 import Idefics3VisionTransformer

forward = Idefics3VisionTransformer.forward


def digest(tile):
    return hashlib.sha256(tile.float().contiguous().numpy().tobytes()).hexdigest()


def spied(model, pixel_values, *arguments, **options):
    training = any(frame.name == "compute_loss" for frame in traceback.extract_stack())
    with Path("spy-pixels-0.jsonl").open("a") as file:
        for tile in pixel_values:
            file.write(json.dumps({"training": training, "tile": digest(tile)}) + "\n")
    return forward(model, pixel_values, *arguments, **options)


Idefics3VisionTransformer.forward = spied
