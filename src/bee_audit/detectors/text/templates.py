"""Boilerplate anywhere in a text, with or without variable slots, found by seed-and-extend motif discovery."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import regex

from bee_audit.arrays import Ints, Mask
from bee_audit.detectors.measures import MIN_MATCHING_ROWS
from bee_audit.detectors.text.patterns import PatternDetector
from bee_audit.language.tokens import UNSPACED_SCRIPTS
from bee_audit.results.cue import Cue

_TOKEN = rf"[0-9]+|[\w&&[^0-9{UNSPACED_SCRIPTS}]]+|\S"
_NUMBER = "0"
_BOUNDARY = 0
_SLOT = -1
_UNSPACED_TOKEN = regex.compile(f"[{UNSPACED_SCRIPTS}]")

_MIN_FREQUENCY = 0.005
_MAX_SEEDS = 400
_MAX_OCCURRENCES = 100
_MAX_SLOT_TOKENS = 5
_MAX_SLOT_CHARACTERS = 60
_PADDING = _MAX_SLOT_TOKENS + 2
_MAX_TOKENS_PER_SIDE = 20
_MIN_AGREEMENT = 0.85
_MAX_FILLER_FRACTION = 0.4
_COMMON_TOKEN_FRACTION = 0.004
_MAX_CUES = 12
_MAX_DESCRIPTION_LENGTH = 80


class TemplateDetector(PatternDetector):
    """Extends each frequent token bigram by the tokens that accompany it in most texts.

    Tokens that vary between two fixed tokens become a slot, as does every number.
    """

    name = "templates"
    title = "templates"
    finds_artifacts = True

    def propose_cues(self, texts: pl.Series) -> Iterable[Cue]:
        token_lists = texts.str.to_lowercase().str.replace_all("[0-9]+", _NUMBER).str.extract_all(_TOKEN)
        # The empty string separates texts, and sorts first, so that its id is _BOUNDARY.
        tokens = token_lists.to_frame().select(pl.concat_list(pl.first(), pl.lit("")).explode()).to_series()
        vocabulary = tokens.unique().sort().to_list()
        ids = np.pad(tokens.rank("dense").to_numpy().astype(np.int32) - 1, _PADDING)
        min_count = max(2 * MIN_MATCHING_ROWS, _MIN_FREQUENCY * len(texts))

        token_counts = np.bincount(ids)
        rows = np.cumsum(ids == _BOUNDARY) - _PADDING

        is_explained = np.zeros(len(texts), dtype=bool)
        cues: list[Cue] = []
        for seeds in _find_seeds(ids, rows, min_count):
            if is_explained[rows[seeds]].mean() >= _MIN_AGREEMENT or len(cues) == _MAX_CUES:
                continue
            is_common = token_counts - len(seeds) > _COMMON_TOKEN_FRACTION * len(ids)  # outside the template
            sampled = seeds[:_MAX_OCCURRENCES]
            left, right = _extend_seed(ids, sampled, -1, is_common), _extend_seed(ids, sampled + 1, 1, is_common)
            motif = [*reversed(left), ids[seeds[0]], ids[seeds[0] + 1], *right]
            template = [None if token == _SLOT else vocabulary[token] for token in motif]
            if _is_specific(template):
                is_matching = texts.str.contains(_build_pattern(template)).to_numpy()
                if np.sum(is_matching & ~is_explained) >= min_count:
                    is_explained |= is_matching
                    cues.append(self._create_template_cue(template, texts.filter(is_matching)))
        return cues

    def _create_template_cue(self, template: list[str | None], matching_texts: pl.Series) -> Cue:
        pattern = _build_pattern(template)
        # The shortest of several matches is the least likely to start at an unrelated occurrence of the first token.
        shown = example = min(matching_texts.head(5).str.extract(pattern, 0), key=len)
        match = regex.fullmatch(pattern, example)
        for start, end in reversed(match.regs[1:] if match else ()):
            shown = f"{shown[:start]} … {shown[end:]}"
        shown = regex.sub("[0-9]+", "#", " ".join(shown.split()))
        if len(shown) > _MAX_DESCRIPTION_LENGTH:
            shown = shown[: _MAX_DESCRIPTION_LENGTH - 1] + "…"
        kind = "template" if None in template or _NUMBER in template else "boilerplate"
        return self.create_cue(f'the {kind} "{shown}"', pattern, example, key=f"{kind} {shown}", quotes=True)


def _find_seeds(ids: Ints, rows: Ints, min_count: float) -> list[Ints]:
    """For each of the most frequent bigrams, the position of its first occurrence in each text that contains it."""
    bigrams = pl.DataFrame({"first": ids[:-1], "second": ids[1:], "row": rows[:-1]})
    seeds = (
        bigrams.with_row_index("position")
        .filter(pl.col("first") != _BOUNDARY, pl.col("second") != _BOUNDARY)
        .unique(["first", "second", "row"], keep="first")
        .group_by("first", "second")
        .agg(pl.col("position").sort(), count=pl.len())
        .filter(pl.col("count") >= min_count)
        .sort("count", "first", "second", descending=True)
    )
    return [positions.to_numpy().astype(np.int64) for positions in seeds["position"].head(_MAX_SEEDS)]


def _extend_seed(ids: Ints, positions: Ints, direction: int, is_common: Mask) -> list[int]:
    """The token ids and slots that follow `positions` in `direction`, while `_MIN_AGREEMENT` of them all agree."""
    required_count = _MIN_AGREEMENT * len(positions)
    offsets = direction * np.arange(1, _MAX_SLOT_TOKENS + 2)
    motif: list[int] = []
    while len(motif) < _MAX_TOKENS_PER_SIDE:
        windows = ids[positions[:, None] + offsets]
        windows[np.cumsum(windows == _BOUNDARY, axis=1) > 0] = _BOUNDARY
        candidates = np.flatnonzero(np.bincount(windows.ravel())[1:] >= required_count) + 1
        is_equal = windows == candidates[:, None, None]
        is_present, distances = is_equal.any(axis=2), is_equal.argmax(axis=2)
        agreed = np.flatnonzero(is_present.sum(axis=1) >= required_count)
        if not len(agreed):
            break
        nearest = min(agreed, key=lambda index: distances[index, is_present[index]].mean())
        is_adjacent = is_equal[nearest, :, 0]
        has_slot = is_adjacent.sum() < required_count
        if has_slot and np.bincount(windows[:, 0]).max() > _MAX_FILLER_FRACTION * len(positions):
            break  # An optional word or a choice of two, as in any ordinary phrase, is not a slot.
        motif += [_SLOT, candidates[nearest]] if has_slot else [candidates[nearest]]
        positions = (positions + offsets[distances[nearest]])[is_present[nearest] if has_slot else is_adjacent]
    # A common token occurs within a few positions of almost anything, so alone it does not close a slot.
    while motif[-2:-1] == [_SLOT] and is_common[motif[-1]]:
        del motif[-2:]
    return motif


def _is_specific(template: list[str | None]) -> bool:
    """Whether the template has more structure than a phrase: 5 words, or fewer with slots between them."""
    word_count = sum(0.5 if _UNSPACED_TOKEN.match(token) else token.isalpha() for token in template if token)
    slot_count = template.count(None) + template.count(_NUMBER)
    return word_count + min(slot_count, 3) >= 5


def _build_pattern(template: list[str | None]) -> str:
    """A case-insensitive pattern with one group for each slot."""
    special = {None: f"(.{{1,{_MAX_SLOT_CHARACTERS}}}?)", _NUMBER: "[0-9]+"}
    return "(?i)" + r"\s*".join(special.get(token) or pl.escape_regex(str(token)) for token in template)
