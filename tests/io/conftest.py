import pytest

from poset_sol.io.obo import read_ontology
from tests.io.samples import OBO


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, exactly as given, and return the path."""

    def save(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def ontology(save):
    return read_ontology(save(OBO, "go.obo"))
