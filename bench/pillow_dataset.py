"""What dataset_tool is timed against: the same centre crop, resize and zip, with Pillow on one thread.

python pillow_dataset.py SOURCE DEST.zip SIDE
"""

import io
import sys
import zipfile
from pathlib import Path

from PIL import Image, ImageOps

source, destination, side = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
with zipfile.ZipFile(destination, "x") as archive:
    for index, path in enumerate(sorted(source.rglob("*.jpg"))):
        with Image.open(path) as photo:
            ImageOps.exif_transpose(photo, in_place=True)
            picture = ImageOps.fit(photo.convert("RGB"), (side, side), Image.Resampling.LANCZOS)
        png = io.BytesIO()
        picture.save(png, "png", compress_level=0)
        archive.writestr(f"{index // 1000:05}/img{index:08}.png", png.getvalue())
