"""Conventional names of columns and splits."""

import re
import unicodedata
from typing import Literal

Split = Literal["train", "validation", "test"]

# Each is a list of tiers. A name in an earlier tier wins; two names in one tier are ambiguous.
TEXT_NAMES = (
    {"text", "texts"},
    {"sentence", "review", "reviewtext", "content", "body", "comment", "commenttext", "tweet", "tweettext"}
    | {"message", "document", "utterance"},
)
IMAGE_NAMES = (
    {"filename", "image"},
    {"images", "img", "imagepath", "imgpath", "imagefile", "imagename", "imgfilename", "filepath", "path", "file"},
)
LABEL_NAMES = (
    {"label", "labels"},
    {"class", "target", "category", "sentiment", "intent", "emotion", "topic", "goldlabel", "classid", "labelid", "y"},
    {"labeltext", "labelname", "classname", "tags"},
)
LABEL_LIST_NAMES = {"intents", "emotions", "topics", "categories", "classes", "genres", "targets"}
# Label Studio adds these to each row of a CSV or JSON-MIN export.
ANNOTATION_NAMES = {"annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement"}
EXPORT_NAMES = {"edited", "edit", "weight"}
CLASS_NAME_NAMES = {"labeltext", "labelname", "classname"}
PREFERENCE_CLASSES = ("chosen", "rejected")
ID_NAMES = {"id", "idx", "uid", "uuid", "guid"}
SPLIT_NAMES = {"split", "partition", "subset", "set"}
PAIR_NAMES = (
    ("premise", "hypothesis"),
    ("sentence1", "sentence2"),
    ("question1", "question2"),
    ("text1", "text2"),
    ("texta", "textb"),
    ("text", "textpair"),
    ("question", "passage"),
    ("question", "context"),
    ("question", "sentence"),
    ("query", "passage"),
)

SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def normalize_column_name(name: str) -> str:
    """A column's name without case, spaces, punctuation or a closing remark in brackets."""
    plain = re.sub(r"(?<=.)\([^()]*\)$", "", unicodedata.normalize("NFKC", name).strip())
    return re.sub(r"[\W_]", "", plain.casefold()) or name


def parse_split_name(name: str) -> Split | None:
    """The one split that a name such as `train-00001-of-00004` or `seg_test` mentions."""
    found = {SPLIT_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_WORDS}
    return found.pop() if len(found) == 1 else None


def get_natural_sort_key(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts 2 before 10, and is the same on every system."""
    parts = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
