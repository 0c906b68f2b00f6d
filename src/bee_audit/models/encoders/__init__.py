"""Texts, images and phrases as unit vectors in one space."""

from bee_audit.models.encoders.loading import get_encoder_versions, load_encoder
from bee_audit.models.encoders.precomputed import wrap_precomputed_embeddings
from bee_audit.models.encoders.protocols import Encoder, PatchEncoder

__all__ = ["Encoder", "PatchEncoder", "get_encoder_versions", "load_encoder", "wrap_precomputed_embeddings"]
