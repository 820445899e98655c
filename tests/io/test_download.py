import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from poset_sol.io.download import download, unpack

BODY = bytes(range(256)) * 4000


@pytest.fixture
def server(monkeypatch):
    """The address of a server on loopback, and the list of paths that it was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if self.path == "/absent" or "urllib" in self.headers["User-Agent"]:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write(BODY[:1000] if self.path == "/cut" else BODY)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}", requests
        http.shutdown()


def visible(folder):
    return sorted(p.name for p in folder.rglob("*") if p.is_file() and p.suffix != ".lock")


def test_concurrent_callers_fetch_once(server, tmp_path):
    url, requests = server
    path, digest = tmp_path / "data" / "file", hashlib.sha256(BODY).hexdigest()
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(
            lambda _: download(f"{url}/a", path, sha256=digest).read_bytes(), range(4)
        )
    assert list(results) == [BODY] * 4
    assert requests == ["/a"]


@pytest.mark.parametrize(
    ("name", "digest", "message"),
    [("absent", None, "404"), ("cut", None, "closed after 1,000"), ("a", "00", "SHA-256")],
)
def test_a_failed_download_leaves_no_file(server, tmp_path, name, digest, message):
    with pytest.raises(FileNotFoundError, match=message):
        download(f"{server[0]}/{name}", tmp_path / "file", sha256=digest)
    assert visible(tmp_path) == []


def test_only_web_addresses_are_fetched(save, tmp_path):
    with pytest.raises(ValueError, match="http"):
        download(save("text").as_uri(), tmp_path / "copy")


def archive(names, link=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        if link:
            member = tarfile.TarInfo("link")
            member.type, member.linkname = tarfile.SYMTYPE, link
            tar.addfile(member)
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(BODY)
            tar.addfile(member, io.BytesIO(BODY))
    return buffer.getvalue()


def test_unpack_all_or_by_name(save, tmp_path):
    path = save(archive(["d/a.txt", "d/b.txt"]))
    assert unpack(path, tmp_path / "all") == [tmp_path / "all/d/a.txt", tmp_path / "all/d/b.txt"]
    unpack(path, tmp_path / "one", ["b.txt"])
    assert visible(tmp_path / "one") == ["b.txt"]
    assert (tmp_path / "one/b.txt").read_bytes() == BODY
    with pytest.raises(ValueError, match=r"does not hold c\.txt"):
        unpack(path, tmp_path / "none", ["b.txt", "c.txt"])


def test_members_stay_inside_the_folder(save, tmp_path):
    folder = tmp_path / "a" / "b"
    for name in "../../outside", str(tmp_path / "outside"):
        with pytest.raises(ValueError, match="outside the folder"):
            unpack(save(archive(["fine", name])), folder)
        assert visible(tmp_path) == ["file.txt"]
    unpack(save(archive(["link/inside"], link=str(tmp_path))), folder)
    assert (folder / "link/inside").is_file()
    assert not (tmp_path / "inside").exists()


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-200], lambda b: b[:-8] + bytes(8), lambda b: b"<html>"]
)
def test_a_damaged_archive_unpacks_nothing(save, tmp_path, damage):
    with pytest.raises(ValueError, match="truncated"):
        unpack(save(damage(archive(["a", "b"]))), tmp_path / "out")
    assert visible(tmp_path / "out") == []


def test_the_size_limit(save, tmp_path):
    with pytest.raises(ValueError, match="more than 1,000 bytes"):
        unpack(save(archive(["a"])), tmp_path / "out", max_bytes=1000)
