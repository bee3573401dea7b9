import pytest

import prospect
from tests.districts import make_district


@pytest.fixture(scope="session")
def district(tmp_path_factory):
    """Shared: tests may add files to it, but must not change any."""
    return make_district(tmp_path_factory.mktemp("district"))


@pytest.fixture(scope="session")
def full(district, tmp_path_factory):
    return prospect.run(district.recipe, tmp_path_factory.mktemp("full"), workers=1)
