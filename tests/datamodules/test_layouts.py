import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from poset_sol.datamodules import ProteinDataModule, layouts
from tests.miniature import obo, write, write_cafa3


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A local stand-in for the official server."""
    source = write_cafa3(tmp_path / "source")
    write(source / "go.gz", obo())
    with tarfile.open(source / "training.tgz", "w:gz") as tar:
        for path in source.glob("uniprot*"):
            tar.add(path, f"CAFA3_training_data/{path.name}")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=source))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(layouts, "CAFA3_TRAINING_URL", f"{address}/training.tgz")
    monkeypatch.setattr(layouts, "CAFA3_ONTOLOGY_URL", f"{address}/go.gz")
    yield source
    server.shutdown()
    server.server_close()


def test_files_are_fetched_only_on_request_and_only_once(served, tmp_path):
    root = tmp_path / "root"
    with pytest.raises(FileNotFoundError, match=r"--data\.download"):
        ProteinDataModule(root).load()
    assert not root.exists()
    fetched = ProteinDataModule(root, download=True)
    assert fetched.sets["train"].ids == ProteinDataModule(served).sets["train"].ids
    for name in ("training.tgz", "go.gz"):
        (served / name).unlink()
    assert ProteinDataModule(root, download=True).schema.poset == fetched.schema.poset


def test_a_failed_download_says_where_the_file_belongs(served, tmp_path):
    (served / "training.tgz").unlink()
    with pytest.raises(FileNotFoundError, match=r"CAFA3_training_data\.tgz"):
        ProteinDataModule(tmp_path / "root", download=True).load()


def test_two_ontologies_are_not_chosen_between(tmp_path):
    plain = write(tmp_path / "go.obo", obo())
    write(tmp_path / "go.obo.gz", obo())
    assert layouts.find_file(tmp_path, "ontology") == plain
    write(tmp_path / "newer.obo", obo())
    with pytest.raises(ValueError, match=r"go\.obo, newer\.obo; choose one with --data\.ontology"):
        layouts.find_file(tmp_path, "ontology")
