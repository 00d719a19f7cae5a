"""Copies in zip files and on an S3 server."""

import os
import shutil
from pathlib import Path

import pytest
import xarray as xr
import zarr

import cosmoxr as cx
from cosmoxr.store.archive import copy_store
from cosmoxr.store.verification import verify


@pytest.fixture(scope="module")
def s3():
    """A server on loopback with the bucket ``papers``. Nothing is looked up anywhere else."""
    import s3fs
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("no_proxy", "127.0.0.1")
        server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        patch.setenv("AWS_ENDPOINT_URL", endpoint := f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        s3fs.S3FileSystem.clear_instance_cache()
        system = s3fs.S3FileSystem(endpoint_url=endpoint, use_listings_cache=False)
        system.mkdir("papers")
        yield system
        server.stop()
        s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def small(tmp_path):
    bao = cx.load("desi_dr2")
    cx.save(cx.jackknife(bao, "flat_lcdm"), tmp_path / "small.zarr", data=bao)
    return tmp_path / "small.zarr"


@pytest.mark.parametrize("name", ["copy.zip", "deep/copy.zarr"])
def test_a_copy_is_the_same_store_and_is_never_replaced(store, tmp_path, name):
    copy_store(store, copy := tmp_path / name)
    with pytest.raises(cx.InputError, match="already holds"):
        copy_store(store, copy)
    xr.testing.assert_identical(cx.open_store(copy), cx.open_store(store))
    assert verify(copy) == []


def test_zarr_reads_the_zip_and_cosmoxr_reads_a_zipped_folder(store, tmp_path):
    copy_store(store, tmp_path / "copy.zip")
    path = "results/bao/flat_wcdm/bootstrap"
    with zarr.storage.ZipStore(tmp_path / "copy.zip") as zipped:
        plain = xr.open_zarr(zipped, group=path, consolidated=False).load()
    by_hand = shutil.make_archive(tmp_path / "by_hand", "zip", store.parent, store.name)
    xr.testing.assert_equal(plain, cx.open_store(by_hand)[path].to_dataset())


def test_a_damaged_store_is_not_copied(store, tmp_path):
    (store / "results/bao/flat_wcdm/bootstrap/refits/c.0.0").write_bytes(b"rot")
    with pytest.raises(cx.InputError, match="is damaged"):
        copy_store(store, tmp_path / "copy.zip")
    assert list(tmp_path.iterdir()) == [store]


def test_a_store_on_s3_is_read_directly_and_a_lost_chunk_is_an_error(small, s3, tmp_path):
    copy_store(small, url := "s3://papers/2027/bao.zarr")
    xr.testing.assert_identical(cx.open_store(Path(url)), cx.open_store(small))
    assert cx.summary(url).equals(cx.summary(small))
    with pytest.raises(cx.InputError, match="already holds"):
        copy_store(small, url)
    s3.rm(f"{url}/{(chunk := 'results/desi_dr2/flat_lcdm/jackknife/sigma/c.0')}")
    with pytest.raises(cx.InputError, match=f"{chunk} is missing"):
        cx.open_store(url)
    # Without its root it is an interrupted upload, which the same command finishes.
    s3.rm(f"{url}/zarr.json")
    copy_store(small, url)
    assert verify(url) == []


def test_a_zip_on_s3_is_read_directly(small, s3):
    copy_store(small, url := "s3://papers/bao.zip")
    xr.testing.assert_identical(cx.open_store(url), cx.open_store(small))


def test_mistakes_with_urls_get_messages_and_change_nothing(small, s3, recipe):
    s3.pipe("papers/notes/a.txt", b"mine")
    with pytest.raises(cx.InputError, match="already holds"):
        copy_store(small, "s3://papers/notes")
    with pytest.raises(cx.InputError, match="written to a folder"):
        cx.run(recipe, store="s3://papers/notes")
    with pytest.raises(cx.InputError, match=r"no cosmoxr store|Cannot use"):
        cx.open_store("s3://no-such-bucket/bao.zarr")
    assert s3.find("papers/notes") == ["papers/notes/a.txt"]
