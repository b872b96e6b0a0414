"""The selbal downloader, against a server on this machine."""

import hashlib
import stat
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import rbridge as rb
from rbridge.r.selbal_file import download_selbal, find_selbal

CONTENT = b"# any text serves to test a download\n"
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    monkeypatch.setenv("RBRIDGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("RBRIDGE_SELBAL", raising=False)
    (tmp_path / "file.R").write_bytes(CONTENT)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_download_is_kept_and_not_repeated(served, tmp_path):
    path = download_selbal(f"{served}/file.R", SHA256)
    (tmp_path / "file.R").unlink()
    assert download_selbal(f"{served}/file.R", SHA256) == path
    assert path.read_bytes() == CONTENT
    assert path.stat().st_mode & stat.S_IROTH  # an image is built by root, and run by others


def test_a_damaged_copy_is_fetched_again(served):
    download_selbal(f"{served}/file.R", SHA256).write_bytes(b"cut sh")
    assert download_selbal(f"{served}/file.R", SHA256).read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "sha256", "cause"), [("file.R", "0" * 64, "SHA-256"), ("absent.R", SHA256, "HTTP")])
def test_a_bad_download_leaves_nothing(served, tmp_path, name, sha256, cause):
    with pytest.raises(rb.RUnavailableError, match=f"{cause}.*RBRIDGE_SELBAL"):
        download_selbal(f"{served}/{name}", sha256)
    assert not list((tmp_path / "cache").iterdir())
    assert find_selbal() is None


@pytest.mark.parametrize(("name", "cause"), [("file.R", "SHA-256 differs"), ("absent.R", "not a file")])
def test_a_named_copy_must_be_the_pinned_file(served, tmp_path, monkeypatch, name, cause):
    monkeypatch.setenv("RBRIDGE_SELBAL", str(tmp_path / name))
    with pytest.raises(rb.RUnavailableError, match=cause):
        find_selbal()
