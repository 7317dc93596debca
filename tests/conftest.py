import pytest
from harness_tools import Place


@pytest.fixture
def place(tmp_path):
    """Whatever a test runs here must leave no process and no temporary file."""
    place = Place(tmp_path)
    yield place
    place.assert_nothing_is_left()
