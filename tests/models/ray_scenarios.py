"""Scans on a private Ray instance, against the same scans in one process. test_cluster.py runs this."""

import ipaddress
import sys
import uuid
from collections import Counter

import numpy as np
import psutil
import pytest
from s3fs import S3FileSystem

import bee_audit
from bee_audit.analysis.provenance import add_provenance
from bee_audit.api import scanning
from bee_audit.cache.store import KeyValueStore
from bee_audit.demo import generate_reviews
from bee_audit.models.encoders.sentences import SentenceNetwork
from bee_audit.models.encoders.vision import VisionNetwork
from bee_audit.models.runtime import cluster
from bee_audit.models.runtime.network import Network

patch = pytest.MonkeyPatch()
open_store, keep, compute = KeyValueStore.__init__, cluster.store_rows, cluster.Cluster.compute_and_cache
run_network, fetch = Network.__call__, S3FileSystem._cat_file
kept, killed, encoded_here, fetched_here = [], [], Counter(), []


def forget_samples():
    """Nothing about a sample is cached from here on. Converted models and judgements still are."""
    tag, jobs = uuid.uuid4().hex, (SentenceNetwork.job, VisionNetwork.job, "picture-")
    patch.setattr(KeyValueStore, "__init__", lambda self, name: open_store(self, name + tag * name.startswith(jobs)))


def in_small_parts(self, *arguments):
    self._chunk = 48
    compute(self, *arguments)


def keep_and_kill_a_worker(namespace, keys, rows):
    keep(namespace, keys, rows)
    kept.extend(keys)
    if not killed:
        children = psutil.Process().children(recursive=True)
        live = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
        assert not any("dashboard.py" in " ".join(child.cmdline()) for child in live)
        hosts = {link.laddr.ip for child in live for link in child.net_connections() if link.status == "LISTEN"}
        assert hosts and all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
        killed.append(next(child for child in live if "MapWorker" in " ".join(child.cmdline())))
        killed[0].kill()


def note_encoding(self, items):
    encoded_here.update(getattr(item, "name", item) for item in items)
    return run_network(self, items)


async def note_fetching(self, path, *arguments, **options):
    fetched_here.append(path)
    return await fetch(self, path, *arguments, **options)


def before_anything_is_fetched(context):
    """Tracing a finding to its source looks at a sample of its matching rows. No step before it may."""
    assert not fetched_here, fetched_here
    return add_provenance(context)


def assert_same(on_ray, alone):
    assert on_ray.findings
    assert (on_ray.report.fingerprint, on_ray.report.rows) == (alone.report.fingerprint, alone.report.rows)
    for left, right in zip(on_ray.findings, alone.findings, strict=True):
        assert (left.id, left.concepts, left.evidence) == (right.id, right.concepts, right.evidence)
        np.testing.assert_allclose(left.score, right.score, atol=1e-3)


def texts_though_a_worker_dies():
    texts, labels = map(list, zip(*generate_reviews(720), strict=True))
    forget_samples()
    on_ray = bee_audit.scan(texts, labels, ray="local")
    assert killed and len(kept) == len(set(kept)) == len(set(texts))
    assert not encoded_here.keys() & set(texts)
    bee_audit.scan(texts, labels)
    assert not encoded_here.keys() & set(texts), "a scan without Ray did not find the workers' rows in the cache"
    forget_samples()
    assert_same(on_ray, bee_audit.scan(texts, labels))
    assert encoded_here.keys() >= set(texts)


def images_from_a_store(url, directory, run):
    forget_samples()
    with pytest.MonkeyPatch.context() as briefly:
        briefly.setattr(scanning, "add_provenance", before_anything_is_fetched)
        on_ray = bee_audit.scan(url, ray="local")
    on_ray.save(run)
    forget_samples()
    assert_same(on_ray, bee_audit.scan(directory))
    assert len([name for name in encoded_here if str(name).endswith(".png")]) == on_ray.report.rows.used


if __name__ == "__main__":
    # So that small data is worth a cluster, and is cut into several parts.
    patch.setattr(SentenceNetwork, "cpu_chunk_size", 256)
    patch.setattr(VisionNetwork, "cpu_chunk_size", 16)
    patch.setattr(cluster, "_FILES_PER_TASK", 32)
    patch.setattr(cluster.Cluster, "compute_and_cache", in_small_parts)
    patch.setattr(cluster, "store_rows", keep_and_kill_a_worker)
    patch.setattr(Network, "__call__", note_encoding)
    patch.setattr(S3FileSystem, "_cat_file", note_fetching)
    texts_though_a_worker_dies()
    images_from_a_store(*sys.argv[1:])
