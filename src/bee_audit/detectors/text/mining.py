"""Word n-gram mining and matching. Stop words are kept."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from bee_audit.arrays import Ints
from bee_audit.detectors.sparse_blocks import SparseBlockBuilder
from bee_audit.language.tokens import (
    BREAK_PATTERN,
    POSSESSIVE_PATTERN,
    UNSPACED_SCRIPTS,
    WORD_PATTERN,
    detokenize_phrase,
    tokenize_with_breaks,
)

MAX_WORDS = 3
MAX_UNSPACED_CHARACTERS = 6
_BLOCK_CHARACTERS = 4_000_000
_MIN_BLOCK_COUNT = 3


def mine_phrases(texts: Sequence[str], min_count: int) -> tuple[list[str], sparse.csc_array]:
    """Return the sorted phrases that occur in at least `min_count` texts, and the [texts, phrases] match matrix.

    A large corpus is read in blocks, and a phrase must recur within one: pass the texts grouped by class.
    """
    parts = _split_blocks(texts)
    if len(parts) == 1:
        ngrams = _extract_ngrams(texts, MAX_WORDS).filter(pl.len().over("phrase") >= min_count)
        keys = ngrams["phrase"].unique().sort()
        table = _build_matrix(ngrams, keys, len(texts))
    else:
        min_block_count = max(_MIN_BLOCK_COUNT, min_count // len(parts))
        recurring: set[str] = set()  # Not a Series, which would keep the text of every block's phrases alive.
        for part in parts:
            counts = _extract_ngrams(texts[part], MAX_WORDS)["phrase"].value_counts()
            recurring.update(counts.filter(pl.col("count") >= min_block_count)["phrase"])
        keys = pl.Series("phrase", sorted(recurring), dtype=pl.String)
        table = _match_keys(texts, keys, MAX_WORDS)
        common = np.flatnonzero(np.diff(table.indptr) >= min_count)
        keys, table = keys.gather(common), table[:, common]
    return [detokenize_phrase(key) for key in keys], table


def match_phrases(texts: Sequence[str], phrases: Sequence[str]) -> sparse.csc_array:
    """Return the [texts, phrases] match matrix of the given phrases."""
    tokens = [tokenize_with_breaks(phrase) for phrase in phrases]
    keys = pl.Series("phrase", [" ".join(words) for words in tokens], dtype=pl.String)
    return _match_keys(texts, keys, max([1, *map(len, tokens)]), breaks=True)


def _match_keys(texts: Sequence[str], keys: pl.Series, max_words: int, *, breaks: bool = False) -> sparse.csc_array:
    table = SparseBlockBuilder(len(keys))
    for part in _split_blocks(texts):
        block = _build_matrix(_extract_ngrams(texts[part], max_words, breaks=breaks), keys, part.stop - part.start)
        table.add_block(block.shape[0], block.indices, np.diff(block.indptr))
    return table.build_matrix()


def _split_blocks(texts: Sequence[str]) -> list[slice]:
    ends = np.cumsum([len(text) for text in texts], dtype=np.int64)
    starts = [0, *(np.flatnonzero(np.diff(ends // _BLOCK_CHARACTERS)) + 1).tolist()]
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], len(texts)], strict=True)]


def _extract_ngrams(texts: Sequence[str], max_words: int, *, breaks: bool = False) -> pl.DataFrame:
    """The distinct n-grams of each text. Punctuation ends an n-gram or, if `breaks` is set, is one of its tokens."""
    folded = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.replace_all("’", "'", literal=True)
    token = pl.col("token")
    # The full stop that is added to each text always ends an n-gram.
    ends_no_run = pl.col("row") == pl.col("row").shift(-1) if breaks else ~token.str.contains(f"^{BREAK_PATTERN}")
    tokens = (
        pl.DataFrame({"text": pl.Series(texts, dtype=pl.String)})
        .with_row_index("row")
        .select(
            "row",
            token=(folded.str.replace_all(POSSESSIVE_PATTERN, "") + ".").str.extract_all(
                f"{WORD_PATTERN}|{BREAK_PATTERN}"
            ),
        )
        .explode("token")
        .with_columns(token=pl.when(ends_no_run).then(token))
    )
    runs = [_join_tokens(tokens, length) for length in range(1, max_words + 1)]
    unspaced = token.str.contains(f"^[{UNSPACED_SCRIPTS}]")
    if tokens.select(unspaced.any()).item():
        characters = tokens.with_columns(token=pl.when(unspaced).then(token))
        runs += [_join_tokens(characters, length) for length in range(max_words + 1, MAX_UNSPACED_CHARACTERS + 1)]
    return pl.concat(runs).unique()


def _join_tokens(tokens: pl.DataFrame, length: int) -> pl.DataFrame:
    words = [pl.col("token").shift(-offset) for offset in range(length)]
    return tokens.select("row", phrase=pl.concat_str(words, separator=" ")).drop_nulls()


def _build_matrix(ngrams: pl.DataFrame, keys: pl.Series, rows: int) -> sparse.csc_array:
    cells = ngrams.join(keys.to_frame("phrase").with_row_index("column"), on="phrase")
    where: tuple[Ints, ...] = tuple(cells[name].to_numpy().astype(np.int32) for name in ("row", "column"))
    return sparse.csc_array((np.ones(len(cells), dtype=bool), where), shape=(rows, len(keys)))
