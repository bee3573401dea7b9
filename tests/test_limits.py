"""Sizes are judged from what a file claims, before any of it is unpacked."""

import gzip
import tarfile
import zipfile

import pytest

from prospect.errors import InputError
from prospect.evidence.imagery.delivery import Delivery
from prospect.gis.vectors import read_native


def claiming(path, member, size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "x")
        archive.filelist[0].file_size = size
    return str(path)


def test_an_oversized_archive_is_refused(tmp_path):
    header = tarfile.TarInfo("B1.TIF")
    header.size = 60 * 10**9
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(header.tobuf()))
    zipped = claiming(tmp_path / "a.zip", "a.shp", header.size)
    for opener, path in [(Delivery, str(tmp_path / "a.tar.gz")), (Delivery, zipped), (read_native, zipped)]:
        with pytest.raises(InputError, match=r"holds 60\.0 GB or more, and the limit for its kind is 50 GB"):
            opener(path)


def test_an_oversized_table_is_refused(tmp_path):
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(6 * 10**8)
    for path in (tmp_path / "a.csv", claiming(tmp_path / "a.xlsx", "xl/sheet1.xml", 3 * 10**9)):
        with pytest.raises(InputError, match="the limit for its kind"):
            read_native(path, crs="EPSG:4326")
