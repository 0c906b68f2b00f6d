"""A mock of S3 on loopback, and an environment in which nothing else can be contacted."""

import os
import uuid
from contextlib import contextmanager

import pytest


@contextmanager
def mock_s3():
    s3fs = pytest.importorskip("s3fs", reason="needs the 's3' extra")
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy-secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        try:
            yield s3fs.S3FileSystem(use_listings_cache=False)
        finally:
            s3fs.S3FileSystem.clear_instance_cache()
            server.stop()


def upload_directory(store, directory):
    """Copy a directory's files to a new bucket, and return its URL."""
    bucket = f"data-{uuid.uuid4().hex[:8]}"
    store.mkdir(bucket)
    files = (path for path in directory.rglob("*") if path.is_file())
    store.pipe({f"{bucket}/{path.relative_to(directory).as_posix()}": path.read_bytes() for path in files})
    return f"s3://{bucket}"
