import pytest

from trialyard.core.errors import InputError
from trialyard.store.blobs import open_blobs


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.cluster)])
def blobs(request, tmp_path):
    return open_blobs(request.getfixturevalue("s3_store") if request.param == "s3" else tmp_path / "store")


def test_a_folder_and_a_bucket_behave_alike(blobs, tmp_path):
    (tmp_path / "big").write_bytes(bytes(range(256)) * 40_000)
    blobs.put("a/b/big", tmp_path / "big")
    blobs.put("a/한글", b"1", new=True)
    with pytest.raises(FileExistsError):
        blobs.put("a/한글", b"2", new=True)
    blobs.download("a/b/big", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == (tmp_path / "big").read_bytes()
    assert (blobs.get("a/한글"), sorted(blobs.names("a")), list(blobs.names("none"))) == (b"1", ["b", "한글"], [])
    assert [blobs.exists(key) for key in ("a/한글", "a/한", "a/b")] == [True, False, False]
    with pytest.raises(KeyError):
        blobs.get("a/absent")


@pytest.mark.cluster
def test_a_missing_bucket_is_named():
    with pytest.raises(InputError, match="no bucket 'trialyard-absent'"):
        open_blobs("s3://trialyard-absent/x").get("a")


def test_no_key_leaves_a_folder(tmp_path):
    (tmp_path / "secret").write_text("x")
    with pytest.raises(InputError, match="outside the store"):
        open_blobs(tmp_path / "store").get("../secret")
