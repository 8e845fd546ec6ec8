"""Writes a group of pictures into the current folder with Pillow. NAME.rgba.png is what NAME should give."""

import sys

import numpy as np
import profiles
from PIL import Image, ImageCms, ImageOps

RANDOM = np.random.default_rng(1)


def noise(mode: str) -> Image.Image:
    return Image.frombytes(mode, (40, 24), RANDOM.bytes(40 * 24 * len(mode)))


def expect(name: str, image: Image.Image) -> None:
    image.convert("RGBA").save(f"{name}.rgba.png", icc_profile=None, exif=b"")


def write(name: str, image: Image.Image, icc: bytes = b"", converts: bool = False, **options: object) -> None:
    image.save(name, icc_profile=icc, **options)
    saved = ImageOps.exif_transpose(Image.open(name))
    expect(name, profiles.to_srgb(saved, icc) if converts else saved)


def tagged() -> None:
    for extension in ("jpg", "png", "webp", "tif"):
        write(f"adobe.{extension}", noise("RGB"), profiles.ADOBE_RGB, True)
        write(f"p3.{extension}", noise("RGB" if extension == "jpg" else "RGBA"), profiles.DISPLAY_P3, True)
    # AVIF's decoders differ by a level, which a profile would magnify near the edge of sRGB.
    pale = noise("RGBA").point(lambda value: 130 + value // 3)
    write("adobe.avif", pale, profiles.ADOBE_RGB, True, subsampling="4:4:4", speed=10)
    for name, mode in {"grey.jpg": "L", "grey.tif": "L", "grey.png": "LA", "grey.avif": "L"}.items():
        write(name, noise(mode), profiles.GREY, True)
    write("palette.png", noise("RGB").quantize(), profiles.ADOBE_RGB, True)
    write("inks.jpg", noise("CMYK"), profiles.CMYK, True)
    write("inks.tif", noise("CMYK"), profiles.CMYK, True, compression="tiff_lzw")
    write("many-markers.jpg", noise("RGB"), profiles.ADOBE_RGB + bytes(200_000), True)


def unchanged() -> None:
    for extension in ("jpg", "png", "webp", "tif"):
        for name, icc in {
            "srgb2": profiles.SRGB,
            "srgb4": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
            "cut": profiles.ADOBE_RGB[:300],
            "junk": RANDOM.bytes(600),
            "for-grey": profiles.GREY,
            "for-inks": profiles.CMYK,
        }.items():
            write(f"{name}.{extension}", noise("RGB"), icc)
    write("grey-for-rgb.jpg", noise("L"), profiles.ADOBE_RGB)
    write("inks-for-rgb.tif", noise("CMYK"), profiles.ADOBE_RGB)
    size = (16 << 20) + 4
    huge = size.to_bytes(4, "big") + profiles.ADOBE_RGB[4:].ljust(size - 4, b"\0")
    for name in ("huge.png", "huge.tif"):
        image = noise("RGB")
        image.save(name, icc_profile=huge)
        expect(name, image)


def transparent() -> None:
    for name in ("rgba.png", "rgba.tif", "rgba.webp"):
        write(name, noise("RGBA"))
    write("lossless.webp", noise("RGBA"), lossless=True)
    for name in ("grey.png", "grey.tif"):
        write(name, noise("LA"))
    for name in ("palette.png", "palette.gif"):
        write(name, noise("RGB").quantize(8), transparency=3, comment=b"before the frame")


def opaque() -> None:
    for extension in ("png", "tif", "webp", "gif", "bmp", "jpg", "avif"):
        write(f"rgb.{extension}", noise("RGB"), **({"subsampling": "4:4:4"} if extension == "avif" else {}))
    write("inks.tif", noise("CMYK"))


def turned() -> None:
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        write(f"{orientation}.avif", noise("RGBA"), exif=exif, subsampling="4:4:4", speed=10)


globals()[sys.argv[1]]()
