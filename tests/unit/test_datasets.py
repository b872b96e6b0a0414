"""The example-data loaders, against a server on this machine."""

import hashlib
import socket
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import rdata

import rbridge as rb
from rbridge import datasets
from tests.support import shared_path, study

TABLE = pd.DataFrame(
    {"g__[A]": [1.0, 0.0, 3.0], "g__B": [4.0, 5.0, 6.0], "y": pd.Categorical(["no", "CD", "no"], ["no", "CD"])},
    pd.Index(["s.1", "s.2", "s.3"], dtype=object),
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "served").mkdir()
    return tmp_path / "served"


@pytest.fixture(autouse=True)
def address(folder, tmp_path, monkeypatch):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("RBRIDGE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("RBRIDGE_DATA_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield
        server.shutdown()


@pytest.fixture
def made(folder, monkeypatch):
    """A small file, pinned in place of the authors'."""
    rdata.write_rda(folder / "Crohn.rda", {"Crohn": TABLE})
    sha256 = hashlib.sha256((folder / "Crohn.rda").read_bytes()).hexdigest()
    monkeypatch.setitem(datasets._SOURCES, "crohn", replace(datasets._SOURCES["crohn"], sha256=sha256))
    return folder / "Crohn.rda"


@pytest.mark.parametrize(
    ("name", "file"), [("crohn", "Crohn"), ("hiv", "HIV"), ("scd14", "sCD14"), ("hfhs", "HFHSday1")]
)
def test_the_authors_files_equal_the_text_versions(name, file, folder):
    (folder / f"{file}.rda").write_bytes(shared_path(f"data/published/{file}.rda").read_bytes())
    data, (counts, metadata) = getattr(rb.datasets, name)(), study(name)
    assert list(data.counts.columns) == list(counts.columns)
    np.testing.assert_allclose(data.counts, counts, rtol=0, atol=1e-15)
    assert data.metadata.to_dict("list") == metadata.to_dict("list")
    assert data.has_counts == (name != "hfhs")
    if name == "hfhs":
        taxonomy = pd.read_csv(shared_path("data/hfhs/taxonomy.csv"), index_col=0, dtype=str)
        assert data.taxonomy.fillna("").to_numpy().tolist() == taxonomy.fillna("").to_numpy().tolist()


def test_a_study_is_downloaded_once(made):
    data = datasets.crohn()
    assert data.counts.to_dict() == TABLE.drop(columns="y").to_dict()
    assert list(data.metadata["status"].cat.categories) == ["no", "CD"]
    made.unlink()
    assert datasets.load("Crohn").counts.equals(data.counts)


def test_a_damaged_cache_is_fetched_again(made, tmp_path):
    datasets.crohn()
    (cached,) = (tmp_path / "cache" / "datasets").iterdir()
    cached.write_bytes(b"cut sh")
    assert datasets.crohn().counts.shape == (3, 2)


def test_a_folder_is_a_mirror(made, tmp_path):
    with pytest.raises(rb.RBridgeError, match="no readable file"):
        datasets.crohn(mirror=tmp_path)
    made.rename(tmp_path / made.name)
    assert datasets.crohn(mirror=tmp_path).counts.shape == (3, 2)


def test_a_wrong_or_absent_file_leaves_nothing(folder, tmp_path):
    (folder / "HIV.rda").write_text("<html>Sign in</html>")
    for name, cause in (("hiv", "SHA-256"), ("scd14", "404")):
        with pytest.raises(rb.RBridgeError, match=cause):
            datasets.load(name)
    assert not list((tmp_path / "cache" / "datasets").iterdir())


def test_offline_the_error_says_what_to_copy():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(rb.RBridgeError, match=r"ConnectionError.*selbal/962b714.*/HIV\.rda.*mirror="):
            datasets.hiv(mirror=f"http://127.0.0.1:{deaf.getsockname()[1]}")


def test_a_cache_that_cannot_be_made_is_named(made, monkeypatch):
    monkeypatch.setenv("RBRIDGE_CACHE", str(made))
    with pytest.raises(rb.RBridgeError, match="RBRIDGE_CACHE"):
        datasets.crohn()


def test_names_and_credit():
    assert "Gevers" in datasets.credit("crohn")
    with pytest.raises(rb.InputError, match="Did you mean 'crohn'"):
        datasets.load("chron")
