"""Object stores: which URLs are read, and by which driver."""

import re
import sys
from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bee_audit.errors import InputError, import_extra

if TYPE_CHECKING:
    from upath import UPath

# Each scheme's driver comes with the extra of the scheme's name. These URLs name a bucket and never a host, so a
# table or a run from someone else cannot choose where requests and credentials go.
_DRIVERS = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs"}
# What the drivers raise besides OSError.
_DRIVER_ERRORS = {
    "aiohttp": ("ClientError",),
    "botocore.exceptions": ("BotoCoreError", "ClientError"),
    "gcsfs.retry": ("HttpError",),
    "google.auth.exceptions": ("GoogleAuthError",),
    "azure.core.exceptions": ("AzureError",),
}
_URL = re.compile(r"[a-z][\w+.-]+://", re.IGNORECASE)
_BUCKET_URL = re.compile(r"\w+://\w[\w.-]*(/.*)?", re.DOTALL)
# A user and password, or a query. A ? that no = follows is a glob's.
_SECRETS = re.compile(r"(?<=://)(?:[^/:]*:.*|[^/]*)@|\?[^?=]*=.*", re.DOTALL)


class RefusedUrlError(InputError):
    """The message may be stored in a run, so it leaves out whatever could be a secret."""

    def __init__(self, url: str, problem: str) -> None:
        public_url = _SECRETS.sub("…", url).partition("?")[0]
        self.reason = f"{public_url[:300]!r} {problem}"
        super().__init__(f"{self.reason}.")


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def get_bucket(url: str) -> str:
    """The `scheme://bucket` that `url` starts with."""
    return "/".join(url.split("/")[:3])


def parse_store_url(url: str, buckets: Container[str] | None = None) -> "UPath":
    """`url` must be in one of `buckets`, unless that is None."""
    scheme = url.partition("://")[0]
    if scheme not in _DRIVERS:
        raise RefusedUrlError(url, "is a URL, and only s3://, gs:// and az:// URLs are read")
    if _SECRETS.search(url):
        raise RefusedUrlError(url, "holds a query or credentials, which belong in the environment")
    if not _BUCKET_URL.fullmatch(url) or "::" in url:  # With ::, fsspec would chain on another file system.
        raise RefusedUrlError(url, f"is not of the form {scheme}://bucket/key")
    if buckets is not None and get_bucket(url) not in buckets:
        raise RefusedUrlError(url, f"is in a bucket that you did not name (scan with --bucket {get_bucket(url)})")
    import_extra(_DRIVERS[scheme], scheme)
    # A cached listing would hide changes to the data. Stores do not interpret "..", so resolve it here.
    return import_extra("upath", scheme).UPath(url, use_listings_cache=False).resolve()


@contextmanager
def translate_store_errors(path: "UPath") -> Iterator[None]:
    """Propagate FileNotFoundError and raise InputError for other failures, so that an outage never skips rows."""
    try:
        yield
    except FileNotFoundError:
        raise
    except _get_store_error_types() as error:
        raise InputError(
            f"Cannot read {path}: {error}. Credentials and the endpoint come from the environment, "
            "as for the store's own tools."
        ) from error


def _get_store_error_types() -> tuple[type[Exception], ...]:
    loaded = _DRIVER_ERRORS.keys() & sys.modules.keys()
    driver_errors = (getattr(sys.modules[module], name) for module in loaded for name in _DRIVER_ERRORS[module])
    return OSError, ValueError, *driver_errors
