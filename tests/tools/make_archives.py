"""Writes small archives into the current folder with Python's own modules: those of CIFAR-10 and MNIST, in
which every value can be told from its place, and a zip whose names lead out of any folder."""

import gzip
import io
import struct
import tarfile
import zipfile
from pathlib import Path


def cifar_planes(picture: int) -> bytes:
    return bytes(
        (picture + 50 * channel + 2 * y + x) % 256
        for channel in range(3)
        for y in range(32)
        for x in range(32)
    )


def python2_batch(pictures: list[int]) -> bytes:
    """As Python 2 pickled a dict of a NumPy array and a list, which Python 3 cannot write."""
    data = b"".join(map(cifar_planes, pictures))
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K%cM\x00\x0c\x86"
        % len(pictures)
        + b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
        + b"\x89T%s%stb" % (struct.pack("<I", len(data)), data)
    )
    return b"\x80\x02}(U\x04data%sU\x06labels](%seu." % (array, b"".join(b"K%c" % (9 - i) for i in pictures))


def binary_batch(pictures: list[int]) -> bytes:
    return b"".join(bytes([9 - i]) + cifar_planes(i) for i in pictures)


for kind, suffix, batch in (("python", "", python2_batch), ("binary", ".bin", binary_batch)):
    with tarfile.open(f"cifar-10-{kind}.tar.gz", "w:gz") as tar:
        for name, pictures in (("data_batch_2", [2]), ("test_batch", [7]), ("data_batch_1", [0, 1])):
            entry = tarfile.TarInfo(f"cifar-10-batches/{name}{suffix}")
            entry.size = len(batch(pictures))
            tar.addfile(entry, io.BytesIO(batch(pictures)))

digits = bytes(1 + picture + 2 * y + x for picture in range(3) for y in range(28) for x in range(28))
Path("train-images-idx3-ubyte.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 3, 28, 28) + digits))
Path("train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(struct.pack(">2I", 0x801, 3) + bytes([9, 8, 7])))

bitmap = struct.pack("<2s5Ii2H6I", b"BM", 58, 0, 54, 40, 1, 1, 1, 24, 0, 4, 0, 0, 0, 0) + b"\x01\x02\x03\x00"
with zipfile.ZipFile("escape.zip", "w") as archive:
    for name in ("../outside.bmp", "..\\..\\outside.bmp", f"{Path.cwd()}/outside.bmp"):
        archive.writestr(name, bitmap)
