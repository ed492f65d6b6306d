import pytest

from posearena.formats import read_split


@pytest.fixture(scope="session")
def photographs(samples):
    """The real validation split."""
    return read_split(samples / "coco", "val")
