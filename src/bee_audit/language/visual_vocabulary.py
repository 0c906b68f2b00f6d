"""The built-in visual vocabulary."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

# One word list per kind, in assets/visual. The prompts have no article, since a list mixes "snow", "chair" and "trees".
PROMPT_TEMPLATES = {
    **dict.fromkeys(("place", "object", "being", "material", "weather"), "a photo of {}."),
    "light": "a photo with {}.",
    "style": "a {}.",
    "overlay": "a photo with a {}.",
}


class VisualConcept(NamedTuple):
    name: str
    kind: str
    prompt: str


@cache
def load_vocabulary() -> tuple[VisualConcept, ...]:
    """All built-in concepts, by descending frequency within each kind."""
    directory = files("bee_audit.language") / "assets" / "visual"
    return tuple(
        VisualConcept(name, kind, template.format(name))
        for kind, template in PROMPT_TEMPLATES.items()
        for name in (directory / f"{kind}.txt").read_text(encoding="utf-8").splitlines()
    )
