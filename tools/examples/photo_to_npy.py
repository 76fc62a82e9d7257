#!/usr/bin/env python3
"""Turns a photograph into the `image` input of graphs/resnet18.yaml and graphs/resnet50.yaml.

usage: photo_to_npy.py PHOTO OUTPUT.npy        (needs Pillow and NumPy)
"""

import sys

import numpy as np
from PIL import Image, ImageOps

SIZE = 224
SHORTER_SIDE = 235  # before the centre crop; `resize` in the graphs' `pixels`
# Of ImageNet's red, green and blue, by which the networks' training images were normalised.
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


def convert(photo_path: str, output_path: str) -> None:
    with Image.open(photo_path) as photo:
        upright = ImageOps.exif_transpose(photo).convert("RGB")
    width, height = (side * SHORTER_SIDE // min(upright.size) for side in upright.size)
    resized = upright.resize((width, height), Image.Resampling.BICUBIC)
    left, top = round((width - SIZE) / 2), round((height - SIZE) / 2)
    middle = resized.crop((left, top, left + SIZE, top + SIZE))
    pixels = (np.asarray(middle) / 255 - MEAN) / DEVIATION
    np.save(output_path, np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], dtype=np.float32))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        convert(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"photo_to_npy.py: {error}")
