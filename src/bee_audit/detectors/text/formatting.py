"""Length, capitalization, punctuation, links and markup."""

from collections.abc import Iterator, Sequence

import polars as pl

from bee_audit.arrays import Mask
from bee_audit.data import Sample
from bee_audit.detectors.measures import MeasureDetector, Measures
from bee_audit.detectors.text.fields import read_field
from bee_audit.language.tokens import UNSPACED_SCRIPTS
from bee_audit.results.cue import Cue

# Patterns by measure, in the syntax that Polars and `regex` share. Matches of EMBEDDED are removed, in this
# order, before any other pattern is searched, so that a link does not also count as a colon, a slash and digits.
EMBEDDED = {
    "links": r"(?:https?://|www\.)[^\s<>\"]+",
    "markup": r"</?[A-Za-z][^<>]*>|&(?:[a-z]+|#[0-9]+);|\[/?(?:b|i|u|url|img|quote)\]|\*\*|```",
    "email-addresses": r"[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
    "handles": r"(?:^|\s)@\w+",
    "hashtags": r"(?:^|\s)#\p{L}\w*",
}
MARKS = {
    "exclamation-marks": r"[!！¡]",
    "question-marks": r"[?？¿؟]",
    "commas": r"[,，、،]",
    "colons": r"[:：]",
    "semicolons": r"[;；]",
    "ellipses": r"\.\.\.+|…",
    "quotation-marks": r"[\"“”„«»「」]",
    "apostrophes": r"['’]",
    "brackets": r"[()\[\]{}（）]",
    "dashes": r"[–—]|--+| - ",
    "slashes": r"[/\\]",
    "asterisks": r"\*",
    "ampersands": r"&",
    "percent-signs": r"%",
    "currency-signs": r"\p{Sc}",
    "digits": r"\d",
    "emoji": r"\p{Emoji_Presentation}|\p{Extended_Pictographic}\uFE0F|[☺☹♥❤]",
    "line-breaks": r"\n",
    "double-spaces": r"\S  +\S",
}
FINAL_PUNCTUATION = r"[\p{Sentence_Terminal}…][\"'”’»)\]」]*\s*$"


class FormattingDetector(MeasureDetector):
    name = "formatting"
    title = "length, capitals, punctuation and markup"
    reads_whole_sample = True

    def detect_cue(self, cue: Cue, samples: Sequence[Sample]) -> Mask:
        return super().detect_cue(cue, read_field(samples, cue.parameters.get("field_position")).to_list())

    def compute_measures(self, samples: Sequence[Sample]) -> Measures:
        return measure_texts(samples)

    def propose_cues(self, measures: Measures) -> Iterator[Cue]:
        yield from self.create_range_cues(("short texts", "long texts"), "length", measures["length"], _format_length)
        yield self.create_threshold_cue("texts all in lower case", "capitals", 0, high=False)
        yield self.create_threshold_cue("texts all in capitals", "capitals", 1, high=True)
        yield from self.create_tail_cues(
            "texts with many capitals",
            "capitals",
            measures["capitals"],
            high=True,
            format_value="{:.0%} of letters".format,
        )
        for measure in (*EMBEDDED, *MARKS, "final-punctuation"):
            name = measure.replace("-", " ")
            yield self.create_threshold_cue(f"texts with {name}", measure, 1, high=True)
            # Absence is a cue only where most texts have the mark.
            if measure == "final-punctuation" or 2 * measures[measure].sum() > len(measures[measure]):
                yield self.create_threshold_cue(f"texts without {name}", measure, 0, high=False)


def measure_texts(texts: Sequence[Sample]) -> Measures:
    """Return "length" in words, "capitals" as a fraction of cased letters (NaN without any), and the rest as 0 or 1."""
    text = pl.col("text")
    frame = pl.LazyFrame({"text": texts}, schema={"text": pl.String}).with_columns(length=count_words(text))
    for measure, pattern in EMBEDDED.items():
        frame = frame.with_columns(text.str.contains(pattern).alias(measure), text.str.replace_all(pattern, ""))
    upper, lower = (text.str.replace_all(rf"\P{{{case}}}+", "").str.len_chars() for case in ("Lu", "Ll"))
    has_removed_match = pl.any_horizontal(*EMBEDDED)  # Removing a match leaves a double space.
    frame = frame.with_columns(
        *(text.str.contains(pattern).alias(measure) for measure, pattern in MARKS.items()),
        text.str.contains(FINAL_PUNCTUATION).alias("final-punctuation"),
        capitals=upper / (upper + lower),
    ).with_columns(pl.col("double-spaces") & ~has_removed_match)
    return {column.name: column.to_numpy() for column in frame.drop("text").cast(pl.Float64).collect()}


def count_words(text: pl.Expr) -> pl.Expr:
    """In scripts without spaces, each character counts as a word."""
    return text.str.count_matches(rf"[{UNSPACED_SCRIPTS}]|[^\s{UNSPACED_SCRIPTS}]+")


def _format_length(word_count: float) -> str:
    return "1 word" if word_count == 1 else f"{word_count:,.0f} words"
