"""Fetching and unpacking Pascal VOC."""

import os
import shutil
import tarfile

from filelock import FileLock

from ppdata.datasets.download import download
from ppdata.errors import ConfigError, DataError

SITE = "https://thor.robots.ox.ac.uk/pascal/VOC"
ARCHIVES = {
    ("2007", "trainval"): ("VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
    ("2007", "test"): ("VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    ("2012", "trainval"): ("VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"),
}
MAX_UNPACKED_BYTES = 8 << 30


def fetch_voc(data_dir: str, year: str, split: str) -> None:
    """Put a split under `data_dir/VOCdevkit`. An archive that is in `data_dir` already is used."""
    part = "trainval" if split in ("train", "val") else split
    if (year, part) not in ARCHIVES:
        raise ConfigError(f"there is no download for the split {split!r} of VOC{year}", "download")
    name, md5 = ARCHIVES[year, part]
    archive = os.path.join(os.path.abspath(data_dir), name)
    download(f"{SITE}/voc{year}/{name}", md5, archive)
    id_list = os.path.join(data_dir, "VOCdevkit", f"VOC{year}", "ImageSets", "Main", f"{split}.txt")
    try:
        with FileLock(f"{archive}.lock"):
            if not os.path.exists(id_list):
                _unpack(archive, data_dir)
    except (OSError, tarfile.TarError, DataError) as error:
        raise DataError(f"cannot unpack {archive}: {error}") from None


def _unpack(archive: str, folder: str) -> None:
    """Write the plain files under `VOCdevkit`, never a link."""
    with tarfile.open(archive, "r:") as tar:
        members = [member for member in tar if member.isfile()]
        for member in members:
            parts = member.name.removeprefix("./").split("/")
            if parts[0] != "VOCdevkit" or ".." in parts or {"\\", ":"} & set(member.name):
                raise DataError(f"{member.name!r:.200} lies outside VOCdevkit")
        if sum(member.size for member in members) > MAX_UNPACKED_BYTES:
            raise DataError(f"it holds more than the limit of {MAX_UNPACKED_BYTES:,} bytes")
        # The lists of ids come last, so whoever finds one also finds all that it lists.
        for member in sorted(members, key=lambda member: "/ImageSets/Main/" in member.name):
            path = os.path.join(folder, member.name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            source = tar.extractfile(member)
            assert source is not None
            with open(f"{path}.part", "wb") as file:
                shutil.copyfileobj(source, file)
            os.replace(f"{path}.part", path)
