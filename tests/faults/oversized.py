"""Small files that ask for too much. Each case writes one to `path`, and reads it as users do."""

import gzip
import io
import os
import pickle
import struct
import tarfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import PIL.features
import PIL.Image

import ppdata
from ppdata.datasets.cifar import Cifar10
from ppdata.datasets.coco import COCOFormatDetectionDataset, CoCoSegmentationDataSet
from ppdata.datasets.faces import BENCHMARKS, FiveValidationDataset
from ppdata.datasets.mask_files import decode_mask
from ppdata.datasets.records.proposals import load_proposals_into_dataset
from ppdata.datasets.voc_xml import read_voc_xml
from ppdata.datasets.yolo_labels import read_class_names, read_yolo_labels
from ppdata.train.files import read_checkpoint, read_weights
from tests.support import encode, list_loader, photo

SIDE = 30_000
CASES = {}
"""By name: a function of the path, and what its error must say."""


def case(name, read, content, message):
    """`content` is bytes or text, a function that gives them, or the length of a sparse file."""

    def run(path):
        data = content() if callable(content) else content
        if isinstance(data, int):
            path.touch()
            os.truncate(path, data)
        else:
            path.write_bytes(data.encode() if isinstance(data, str) else data)
        read(str(path))

    assert name not in CASES
    CASES[name] = run, message


def saved(kind, mode="RGB"):
    file = io.BytesIO()
    PIL.Image.fromarray(photo(77, 55)).convert(mode).save(file, kind)
    return file.getvalue()


def enlarged(data, layout):
    """The same file, with a header that says SIDE wherever it gave the size."""
    for size in ((77, 55), (55, 77)):
        data = data.replace(struct.pack(layout, *size), struct.pack(layout, SIDE, SIDE))
    return data


def png(mode):
    data = enlarged(saved("PNG", mode), ">II")
    return data[:29] + struct.pack(">I", zlib.crc32(data[12:29])) + data[33:]


def tiff(bits=8, sample_format=1):
    tags = {256: SIDE, 257: SIDE, 258: bits, 259: 1, 262: 1, 273: 8, 279: 64, 339: sample_format}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(68)


def webp():
    """An animation: a still image cannot be wider than 16,383."""
    file, frames = io.BytesIO(), [PIL.Image.fromarray(photo(77, 55, seed)) for seed in (0, 1)]
    frames[0].save(file, "WEBP", save_all=True, append_images=frames[1:])
    return file.getvalue()[:24] + (SIDE - 1).to_bytes(3, "little") * 2 + file.getvalue()[30:]


def matlab():
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM"
    packed = zlib.compress(struct.pack("<II", 14, SIDE * SIDE) + bytes(1000))
    return header + struct.pack("<II", 15, len(packed)) + packed


def load_image(path, backend="cv2", ops=(), **settings):
    os.rename(path, "image")
    Path("list.txt").write_text("image 0\n")
    ops = [{"DecodeImage": {"backend": backend}}, *ops]
    list(list_loader(Path(), ops, mode="Eval", **settings))


def load_mask(path):
    decode_mask(Path(path).read_bytes())


IMAGES = {
    "JPEG": lambda: enlarged(saved("JPEG"), ">HH"),
    "CMYK JPEG": lambda: enlarged(saved("JPEG", "CMYK"), ">HH"),
    "PNG": partial(png, "RGB"),
    "grey PNG": partial(png, "L"),
    "BMP": lambda: enlarged(saved("BMP"), "<II"),
    "GIF": lambda: enlarged(saved("GIF"), "<HH"),
    "TIFF": tiff,
    "PPM": b"P6 %d %d 255\n" % (SIDE, SIDE) + bytes(99),
}
for kind, content in IMAGES.items():
    case(f"mask, {kind}", load_mask, content, "pixels")
case("mask, MATLAB", load_mask, matlab, "limit of 268,435,456 bytes")
IMAGES |= {
    "TIFF of 64-bit integers": partial(tiff, 64, 2),
    "TGA": lambda: enlarged(saved("TGA"), "<HH"),
    "JPEG 2000": lambda: enlarged(saved("JPEG2000"), ">II"),
    "PAM": b"P7\nWIDTH %d\nHEIGHT %d\nDEPTH 3\nMAXVAL 255\nENDHDR\n" % (SIDE, SIDE) + bytes(99),
    "PFM": b"PF\n%d %d\n-1.0\n" % (SIDE, SIDE) + bytes(99),
    "Radiance": b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %d +X %d\n" % (SIDE, SIDE) + bytes(99),
    "Sun raster": lambda: enlarged(encode(photo(77, 55), ".ras"), ">II"),
    "WebP": webp,
}
if "avif" in PIL.features.get_supported_modules():
    IMAGES["AVIF"] = lambda: enlarged(saved("AVIF"), ">II")
for kind, content in IMAGES.items():
    for backend in ("cv2", "pil"):
        message = "pixels|cannot be decoded" if kind in ("AVIF", "WebP") else "pixels"
        case(f"image, {kind}, {backend}", partial(load_image, backend=backend), content, message)
case("mask, WebP", load_mask, webp, "cannot be decoded")
case("image, file size", load_image, 3 << 30, "limit of 2,147,483,648 bytes")
case(
    "image, endless",
    lambda path: (os.remove(path), os.symlink("/dev/zero", path), load_image(path, check_files=0)),
    b"",
    "device",
)
case(
    "image, resized",
    partial(load_image, ops=[{"ResizeImage": {"resize_short": 256}}]),
    lambda: encode(photo(SIDE, 1), ".png"),
    "pixels",
)

YAML = {
    "size": (2 << 20, "limit of 1,048,576 bytes"),
    "depth": ("a: " + "[" * 500_000, "limit of 64 levels"),
    "depth by aliases": (
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)),
        "limit of 64 levels",
    ),
    "aliases": (
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
        "aliases expanded",
    ),
    "aliases of a literal": (
        f"a: &a '[{'1,' * 4000}]'\n" + "".join(f"k{n}: *a\n" for n in range(50_000)),
        "aliases expanded",
    ),
    "number": ("a: " + "1:" * 400_000 + "1", "limit of 10,000 characters"),
    "float": ("a: " + "1:" * 4000 + "1.0", "not valid YAML"),
    "wrong tag": ("a: !!timestamp x", "not valid YAML"),
    "code": ("a: !!python/object/apply:os.mkdir [ran]", "not valid YAML"),
}


def read_recipe(path):
    ppdata.register_recipe("mine", path)
    ppdata.recipe_config("mine_train")


READERS = {"config": ppdata.load_config, "recipe": read_recipe, "YOLO": read_class_names}
for name, read in READERS.items():
    for kind, (content, message) in YAML.items():
        case(f"{name}, {kind}.yaml", read, content, message)


def inherit_twice_at_each_level(path):
    for level in range(40):
        with open(f"{level}.yaml", "w") as file:
            file.write(f"_BASE_: [{level - 1}.yaml, {level - 1}.yaml]" if level else "a: 1")
    read_recipe(path)


case("recipe, bases.yaml", inherit_twice_at_each_level, "_BASE_: 39.yaml", "limit of 32 files")

OVERRIDES = {
    "length": ("[" + "1," * 10**6 + "]", "limit of 10,000 characters"),
    "depth": ("[" * 5000, "limit of 64 levels"),
    "aliases": (
        "[&a0 x, " + "".join(f"&a{n + 1} [*a{n}, *a{n}], " for n in range(60)) + "]",
        "aliases expanded",
    ),
    "code": ("[!!python/object/apply:os.mkdir [ran]]", "not valid YAML"),
}
for kind, (text, message) in OVERRIDES.items():
    case(f"override, {kind}", partial(ppdata.load_config, overrides=[f"a={text}"]), "a: 1", message)


def read_list(path):
    ppdata.ImageNetDataset(os.path.dirname(path), path)


def long_line():
    return "a" * (32 << 20)


case("list, line", read_list, long_line, "line 1: longer than the limit of 1,048,576")
case("list, size", read_list, 9 << 30, "limit of 8,589,934,592 bytes")
case("list, endless", lambda _: read_list("/dev/zero"), b"", "limit of 268,435,456 bytes")
read_labels = partial(read_yolo_labels, class_count=1)
case("YOLO labels, line", read_labels, long_line, "line 1: longer than the limit")
case("YOLO labels, size", read_labels, 65 << 20, "limit of 67,108,864 bytes")

ENTITIES = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
for kind, declared in {
    "entities": f'<!ENTITY e0 "x">{ENTITIES}',
    "external entity": '<!ENTITY e40 SYSTEM "other.txt">',
}.items():
    text = f"<!DOCTYPE a [{declared}]><annotation>&e40;</annotation>"
    case(f"XML, {kind}", read_voc_xml, text, "declares entities")
case("XML, depth", read_voc_xml, "<annotation>" + "<a>" * 200_000, "not valid XML")
case("XML, size", read_voc_xml, 65 << 20, "limit of 67,108,864 bytes")


def coco(segmentation="[]", side=64, extra="0"):
    return f"""{{"info": {extra}, "categories": [{{"id": 1, "name": "cat"}}],
        "images": [{{"id": 1, "file_name": "a.jpg", "width": {side}, "height": {side}}}],
        "annotations": [{{"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9], "area": 81,
                          "segmentation": {segmentation}}}]}}"""


def read_coco(path, kind=CoCoSegmentationDataSet, folders=(".", ".")):
    cv2.imwrite("a.jpg", photo(64, 64))
    kind(*os.path.split(path), *folders).load_mask(0, None)


read_boxes = partial(read_coco, kind=COCOFormatDetectionDataset, folders=["."])
DEEP = "[" * 200_000 + "]" * 200_000
RUNS = f'{{"size": [{2 * SIDE}, {2 * SIDE}], "counts": [1, {4 * SIDE * SIDE - 1}]}}'
case("JSON, depth", read_boxes, coco(extra=DEEP), "recursion")
case("JSON, depth after NaN", read_boxes, coco(extra=f"[NaN, {DEEP}]"), "recursion")
case("JSON, depth of a polygon", read_coco, coco(DEEP), "recursion")
case("JSON, size", read_boxes, 9 << 30, "limit of 8,589,934,592 bytes")
case("RLE, larger than its image", read_coco, coco(RUNS), "and its image")
case("RLE, as large as its image", read_coco, coco(RUNS, 2 * SIDE), "pixels")
case("RLE, runs", read_coco, coco(f'{{"size": [64, 64], "counts": [1, {2**40}]}}'), "add up")


class Reduces:
    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


def announced(opcode):
    return b"\x80\x05" + opcode + struct.pack("<Q", 1 << 33) + b"."


def array_of_objects():
    """Its type is made as a number's, and is then given a field that holds a pointer."""
    state = 3, "|", None, ("a",), {"a": (Reduces(np.dtype, ("u8",)), 0)}, 8, 1, 63
    make, arguments, _ = np.empty(0).__reduce__()
    dtype = Reduces(np.dtype, ("u8", False, True), state)
    return pickle.dumps({"w": Reduces(make, arguments, (1, (1,), dtype, False, [(1,)]))})


PICKLES = {
    "code": (pickle.dumps(Reduces(os.mkdir, ("ran",))), "not allowed"),
    "state of a type": (array_of_objects, "damaged"),
    "bytes": (announced(pickle.BINBYTES8), "damaged"),
    "byte array": (announced(pickle.BYTEARRAY8), "damaged"),
    "memo": (b"\x80\x02N" + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f.", "a dict|to arrays"),
}
for kind, (content, message) in PICKLES.items():
    case(f"proposals, {kind}", partial(load_proposals_into_dataset, []), content, message)
    case(f"weights, {kind}", lambda path: read_weights(Path(path)), content, message)
case("proposals, size", partial(load_proposals_into_dataset, []), 3 << 30, "larger than the limit")


def tar(name):
    member = tarfile.TarInfo(name)
    member.size = 1 << 32
    return gzip.compress(member.tobuf() + bytes(10_000))


case("CIFAR, batch", Cifar10, partial(tar, "data_batch_1"), "limit of 2,147,483,648 bytes")
case("CIFAR, other member", Cifar10, partial(tar, "readme"), "limit of 2,147,483,648 bytes")


def npy(shape, length=0):
    file = io.BytesIO()
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(length)


def checkpoint(state, array=b"", compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr("state.json", f'{{"version": 1, "state": {state}}}')
        archive.writestr("0.npy", array)
    return file.getvalue()


ARRAY = '{"__array__": "0.npy"}'
CHECKPOINTS = {
    "depth": lambda: checkpoint(DEEP),
    "shape": lambda: checkpoint(ARRAY, npy((1 << 40,))),
    "compressed": lambda: checkpoint(ARRAY, npy((10**7,), 10**7), zipfile.ZIP_DEFLATED),
    "one array often": lambda: checkpoint(f"[{','.join([ARRAY] * 9999)}]", npy((10**6,), 10**6)),
}
for kind, content in CHECKPOINTS.items():
    case(f"checkpoint, {kind}", lambda path: read_checkpoint(Path(path)), content, "not an intact")


def read_faces(path):
    for name in BENCHMARKS:
        if not os.path.exists(f"{name}_list.npy"):
            np.save(f"{name}_list.npy", [1])
    Path("rows").touch()
    FiveValidationDataset(os.path.dirname(path), "rows")


case(f"faces, {BENCHMARKS[0]}_list.npy", read_faces, npy((1 << 40,)), "cannot read")
case("faces, rows.conf", read_faces, "[" * 60_000, "recursion")
