"""Pretrained encoders, with cached embeddings."""

from collections.abc import Sequence
from math import isqrt

import numpy as np

from bee_audit.arrays import Floats, normalize_rows
from bee_audit.cache.memoization import find_missing_keys, get_or_compute
from bee_audit.data import ImageSample, Sample, hash_sample
from bee_audit.errors import InputError, Parameter
from bee_audit.models.encoders.phrases import PhraseNetwork
from bee_audit.models.encoders.sentences import SentenceNetwork
from bee_audit.models.encoders.vision import MODEL_FAMILIES, VisionNetwork
from bee_audit.models.runtime import ModelFiles, Precision
from bee_audit.models.runtime.network import Network


def _embed_with_cache(network: Network, samples: Sequence[Sample], description: str, ray: str | None = None) -> Floats:
    def compute_embeddings(indices: list[int]) -> Floats:
        return network([samples[index] for index in indices])

    keys = [hash_sample(sample) for sample in samples]
    namespace = network.namespace
    # A single chunk finishes locally before a cluster could start.
    if ray is not None and len(find_missing_keys(namespace, keys)) > network.chunk_size:
        from bee_audit.models.runtime.cluster import Cluster

        cluster = Cluster(ray, network)
        namespace = cluster.namespace
        if indices := find_missing_keys(namespace, keys):
            cluster.compute_and_cache([keys[i] for i in indices], [samples[i] for i in indices], description)
    return get_or_compute(namespace, keys, compute_embeddings, description, chunk_size=network.chunk_size)


class TextEncoder:
    def __init__(self, files: ModelFiles, precision: Precision, ray: str | None) -> None:
        self.name, self._ray = files.name, ray
        self.network = SentenceNetwork(files, precision)

    def embed(self, samples: Sequence[Sample]) -> Floats:
        return _embed_with_cache(self.network, samples, "Encoding texts", self._ray)

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        return _embed_with_cache(self.network, phrases, "Encoding concepts")


class ImageEncoder:
    def __init__(self, files: ModelFiles, precision: Precision, ray: str | None) -> None:
        if files.read_config().get("model_type") not in MODEL_FAMILIES:
            raise InputError(
                "Images need an ",
                Parameter("encoder"),
                f" of the SigLIP, SigLIP2 or CLIP family; '{files.name}' is not.",
            )
        self.name, self._ray = files.name, ray
        self.network, self.phrase_network = VisionNetwork(files, precision), PhraseNetwork(files, precision)

    def embed(self, samples: Sequence[Sample]) -> Floats:
        return _embed_with_cache(self.network, samples, "Encoding images", self._ray)

    def embed_phrases(self, phrases: Sequence[str]) -> Floats:
        return _embed_with_cache(self.phrase_network, phrases, "Encoding concepts")

    def embed_patches(self, images: Sequence[ImageSample]) -> Floats:
        if not images:
            return np.empty((0, 0, 0, 0), np.float32)
        patches = normalize_rows(self.network.runner.embed_patches(images))
        side = isqrt(patches.shape[1])
        return patches.reshape(len(images), side, side, -1)
