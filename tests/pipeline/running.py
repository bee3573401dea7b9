import numpy as np

import prospect
from tests.districts import read_map


def mapped(recipe, out, **options):
    result = prospect.run(recipe, out, **{"map_only": True, "workers": 1} | options)
    return read_map(result.folder / "prospectivity.tif")


def ranks(result):
    return read_map(result.folder / "prospectivity.tif")


def visible(folder):
    """The bytes of every file but the private cache."""
    files = (path for path in folder.rglob("*") if path.is_file() and ".prospect" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)


class Stages(dict):
    """A `progress` callback that keeps the number of pieces in each stage."""

    def __call__(self, stage, done, total):
        self[stage] = total
