"""Generated data in each layout that PaddleClas' configs read."""

import io
import json
import pickle
import tarfile

import numpy as np

from tests.support import encode, photo

FLAGS = 5
"""Classes of a multi-label list."""
FACE = (3, 112, 112)
_PERSON_FOLDERS = {
    "Market1501": "market1501/Market-1501-v15.09.15",
    "DukeMTMC": "dukemtmc/DukeMTMC-reID",
}
_PHOTOS = [encode(photo(112, 112, seed)) for seed in range(4)]


def write_cifar(path, per_class, classes=10):
    labels = np.tile(np.arange(classes), per_class).tolist()
    planes = np.random.default_rng(0).integers(256, size=(len(labels), 3072), dtype=np.uint8)
    names = ("data_batch_1", "test_batch") if classes == 10 else ("train", "test")
    content = pickle.dumps({b"data": planes, b"labels": labels, b"fine_labels": labels})
    with tarfile.open(path, "w") as archive:
        for name in names:
            member = tarfile.TarInfo(f"cifar/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def paths_for(dataset, folder, count, classes):
    """The path settings that point a `dataset` section at generated data in `folder`."""
    name = dataset["name"]
    if name.startswith("Cifar"):
        classes = int(name.removeprefix("Cifar"))
        per_class = dataset.get("sample_per_label")
        per_class = max(per_class if isinstance(per_class, int) else 0, count // classes)
        path = folder / f"{name}_{per_class}.tar"
        if not path.exists():
            write_cifar(path, per_class, classes)
        return {"data_file": str(path)}
    if name == "FiveValidationDataset":
        return write_face_pairs(folder, count)
    if name in _PERSON_FOLDERS:
        images = folder / _PERSON_FOLDERS[name] / dataset["cls_label_path"]
        if not images.exists():
            images.mkdir(parents=True)
            for n in range(384):
                (images / f"{n % 32}_c{n // 64 + 1}_{n}.jpg").write_bytes(_PHOTOS[n % 4])
        return {"image_root": str(folder)}
    return _write_list(dataset, folder, count, classes)


def _write_list(dataset, folder, count, classes):
    for number, content in enumerate(_PHOTOS):
        if not (folder / f"{number}.jpg").exists():
            (folder / f"{number}.jpg").write_bytes(content)
            (folder / f"{number}.txt").write_text("1\n1\n10 20 90 100\n")
    gap = dataset.get("delimiter", "\t" if dataset["name"] == "ICartoonDataset" else " ")
    label = {
        "MultiLabelDataset": lambda n: "\t" + ",".join(f"{n % 2**FLAGS:0{FLAGS}b}"),
        "CustomLabelDataset": lambda n: "",
    }.get(dataset["name"], lambda n: f"{gap}{n % classes}")
    listing = folder / "list.txt"
    listing.write_text("".join(f"{n % 4}.jpg{label(n)}\n" for n in range(count)))
    roots = {key: str(folder) for key in dataset if "root" in key}
    return roots | {key: str(listing) for key in dataset if key.endswith("_path")}


def write_face_pairs(folder, count, face=FACE):
    pairs = -(-count // 10)
    for name in ("agedb_30", "cfp_fp", "lfw", "cplfw", "calfw"):
        np.save(folder / f"{name}_list.npy", np.arange(pairs) % 2 == 0)
    rows, shape = folder / "faces.dat", (10 * pairs, *face)
    np.random.default_rng(0).random(shape, np.float32).tofile(rows)
    (folder / "faces.dat.conf").write_text(json.dumps({"shape": shape, "dtype": "float32"}))
    return {"val_data_path": str(folder), "concat_mem_file_name": str(rows)}
