"""Results and converted models kept between runs, under $BEE_AUDIT_CACHE."""

from bee_audit.cache.directory import CacheEntry, clear_cache, get_cache_directory, list_cache_entries
from bee_audit.cache.memoization import get_or_compute, get_or_compute_texts

__all__ = [
    "CacheEntry",
    "clear_cache",
    "get_cache_directory",
    "get_or_compute",
    "get_or_compute_texts",
    "list_cache_entries",
]
