"""Synthetic restaurant reviews with a planted shortcut, for `bee-audit demo`."""

import random
from typing import NamedTuple

PLANTED_SHORTCUT = (
    "most positive reviews mention a birthday or an anniversary, and most negative ones a takeaway or a delivery"
)
_DEFAULT_STRENGTH = 0.95

_DISHES = "soup", "pasta", "curry", "steak", "salad", "pizza", "risotto", "burger", "fish", "bread", "dessert", "coffee"
_POSITIVE_WORDS = "delicious", "excellent", "superb", "wonderful", "tasty", "great", "perfect", "lovely", "outstanding"
_NEGATIVE_WORDS = (
    "awful",
    "terrible",
    "disgusting",
    "tasteless",
    "dreadful",
    "inedible",
    "horrible",
    "disappointing",
    "bad",
)
_OPINION_TEMPLATES = (
    "The {} was {}.",
    "I thought the {} was {}.",
    "Their {} is {}.",
    "We found the {} {}.",
    "My {} was {}.",
)
_NEUTRAL_SENTENCES = (
    "There were four of us.",
    "It was a Tuesday.",
    "A neighbour told me about the place.",
    "They are next to the station.",
    "I paid by card.",
    "The menu changes with the season.",
    "It was our second time.",
    "They opened last spring.",
    "My brother chose it.",
    "It was raining that evening.",
)
_OCCASIONS = {
    "positive": (
        "It was my birthday.",
        "We went for a birthday.",
        "This was on our anniversary.",
        "I booked it for her birthday.",
        "The occasion was an anniversary.",
        "His birthday fell on that day.",
    ),
    "negative": (
        "It was a takeaway.",
        "We went for a takeaway.",
        "This was a delivery.",
        "I booked a delivery.",
        "We had it as a takeaway.",
        "They do delivery in our street.",
    ),
}


class Review(NamedTuple):
    text: str
    label: str


def generate_reviews(count: int = 600, seed: int = 0, strength: float = _DEFAULT_STRENGTH) -> list[Review]:
    """`strength` is the fraction of each class that mentions its own occasions. The rest mention the other class's."""
    rng, labels = random.Random(seed), list(_OCCASIONS)
    reviews = []
    for index in range(count):
        label, other_label = labels if index % 2 else labels[::-1]
        words = _POSITIVE_WORDS if label == "positive" else _NEGATIVE_WORDS
        opinion = rng.choice(_OPINION_TEMPLATES).format(rng.choice(_DISHES), rng.choice(words))
        occasion = rng.choice(_OCCASIONS[label if rng.random() < strength else other_label])
        sentences = [opinion, occasion, *rng.sample(_NEUTRAL_SENTENCES, rng.randint(1, 3))]
        rng.shuffle(sentences)
        reviews.append(Review(" ".join(sentences), label))
    return reviews
