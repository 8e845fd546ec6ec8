"""Writes the files of this folder, which are kept because an HEVC encoder is not installed everywhere.
It needs `pip install pillow-heif`, and tests/io in PYTHONPATH.

Seen upright, each is 160x96 and has the four quarters of COLOURS, row by row."""

from pathlib import Path

import numpy as np
import pillow_heif
import profiles

COLOURS = np.array([[(200, 60, 40, 255), (60, 180, 80, 170)], [(50, 70, 190, 85), (220, 200, 90, 255)]])
RGBA = COLOURS.repeat(48, axis=0).repeat(80, axis=1).astype(np.uint8)
RGB = RGBA[..., :3]


def picture(mode: str, pixels: np.ndarray) -> pillow_heif.HeifFile:
    return pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())


def write(name: str, file: pillow_heif.HeifFile, **options: object) -> None:
    file.save(name, quality=90, **options)


def nclx(primaries: int, transfer: int) -> dict[str, int]:
    return {
        "color_primaries": primaries,
        "transfer_characteristics": transfer,
        "matrix_coefficients": 6,
        "full_range_flag": 1,
    }


write("plain.heic", picture("RGB", RGB))
write("alpha.heic", picture("RGBA", RGBA))
multiplied = np.dstack([np.round(RGB * (RGBA[..., 3:] / 255)), RGBA[..., 3]]).astype(np.uint8)
write("premultiplied.heic", picture("RGBa", multiplied))
for bits in (10, 12):
    write(f"{bits}-bit.heic", picture("RGB;16", RGB.astype("<u2") * 257), bit_depth=bits)
write("p3-nclx.heic", picture("RGB", RGB), **nclx(12, 13))
write("hdr.heic", picture("RGB;16", RGB.astype("<u2") * 257), **nclx(9, 16))

second = picture("RGB", RGB[:64, :64])
second.add_from_heif(picture("RGB", RGB)[0])
write("second-is-primary.heic", second, primary_index=1)

# As an iPhone has it: tiles, Display P3, and a quarter turn in both the container and EXIF.
phone = picture("RGB", np.rot90(RGB))
phone.info["icc_profile"] = profiles.DISPLAY_P3
exif = b"Exif\0\0II*\0\x08\0\0\0\1\0\x12\1\3\0\1\0\0\0\6\0\0\0\0\0\0\0"
write("phone.heic", phone, tile_size=64, exif=exif)


def with_gain_map_item(file: bytes) -> bytes:
    """As from iOS 18: the brand tmap, an item 9 of that type, and EXIF that describes both it and item 1."""
    data = bytearray(file.replace(b"miaf", b"tmap", 1))

    def add(place: int, amount: int) -> None:
        data[place : place + 4] = (int.from_bytes(data[place : place + 4], "big") + amount).to_bytes(4, "big")

    def append(boxes: list[bytes], more: bytes) -> None:
        starts = [data.index(box) - 4 for box in boxes]
        end = starts[-1] + int.from_bytes(data[starts[-1] : starts[-1] + 4], "big")
        data[end:end] = more
        for start in starts:
            add(start, len(more))

    append([b"meta", b"iinf"], b"\0\0\0\x15infe\2\0\0\0\0\x09\0\0tmap\0")
    add(data.index(b"iinf") + 6, 1)  # The number of items.
    append([b"meta", b"iref", b"cdsc"], b"\0\x09")
    add(data.index(b"cdsc") + 4, 1)  # The number of references.
    for item in range(1, 8):  # The offsets of the items that lie after these boxes.
        add(data.index(b"iloc") + 18 + 20 * item, len(data) - len(file))
    return bytes(data)


Path("ios-18.heic").write_bytes(with_gain_map_item(Path("phone.heic").read_bytes()))
