"""ICC profiles made from their definitions, and what Pillow's ImageCms makes of a picture that has one."""

import io
import itertools
import struct

import numpy as np
from PIL import Image, ImageCms

D50 = (0.9642, 1.0, 0.8249)


def fixed(*values: float) -> bytes:
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def xyz(*values: float) -> bytes:
    return b"XYZ \0\0\0\0" + fixed(*values)


def curve(values: np.ndarray) -> bytes:
    return b"curv\0\0\0\0" + struct.pack(">I", len(values)) + np.round(values * 65535).astype(">u2").tobytes()


def profile(kind: bytes, tags: dict[bytes, bytes]) -> bytes:
    """`kind` is the device class, the colour space and the connection space."""
    tags = {b"wtpt": xyz(*D50), **tags}
    start = 132 + 12 * len(tags)
    table = body = b""
    for name, tag in tags.items():
        table += name + struct.pack(">II", start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, kind, b"acsp") + fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def rgb(colourants: list[tuple[float, float, float]], tone: np.ndarray) -> bytes:
    tags = {}
    for channel, colourant in zip((b"r", b"g", b"b"), colourants, strict=True):
        tags |= {channel + b"XYZ": xyz(*colourant), channel + b"TRC": curve(tone)}
    return profile(b"mntrRGB XYZ ", tags)


def press() -> bytes:
    """A table of 3 points for each ink, giving Lab. Its black is neutral, as releases of Little CMS differ in
    how they compensate for a tinted one."""
    table = b""
    for c, m, y, k in itertools.product((0, 0.5, 1), repeat=4):
        paper = 1 - 0.9 * k
        lightness = (100 - 35 * c - 40 * m - 8 * y) * paper
        a, b = (-35 * c + 65 * m - 5 * y) * (1 - k), (-45 * c - 5 * m + 85 * y) * (1 - k)
        table += bytes((round(2.55 * lightness), round(128 + a), round(128 + b)))
    ramp = bytes(range(256))
    lut = b"mft1\0\0\0\0\4\3\3\0" + fixed(1, 0, 0, 0, 1, 0, 0, 0, 1) + ramp * 4 + table + ramp * 3
    return profile(b"prtrCMYKLab ", {b"A2B0": lut})


LEVELS = np.linspace(0, 1, 256)
SRGB_TONE = np.where(LEVELS < 0.04045, LEVELS / 12.92, ((LEVELS + 0.055) / 1.055) ** 2.4)
SRGB = rgb([(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)], SRGB_TONE)
DISPLAY_P3 = rgb([(0.5151, 0.2412, -0.0011), (0.292, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)], SRGB_TONE)
ADOBE_RGB = rgb([(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)], LEVELS**2.2)
GREY = profile(b"mntrGRAYXYZ ", {b"kTRC": curve(LEVELS**1.8)})
CMYK = press()


def to_srgb(image: Image.Image, icc: bytes) -> Image.Image:
    """As RGBA."""
    colours = image.convert({"LA": "L", "RGBA": "RGB", "P": "RGB"}.get(image.mode, image.mode))
    result = ImageCms.profileToProfile(
        colours, io.BytesIO(icc), ImageCms.createProfile("sRGB"), outputMode="RGB"
    )
    result.putalpha(image.convert("RGBA").getchannel("A"))
    return result
