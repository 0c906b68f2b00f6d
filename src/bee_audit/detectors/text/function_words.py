"""Classes of function words, each tested as one cue: the members are often too rare to be significant alone."""

from collections.abc import Iterable

import polars as pl

from bee_audit.detectors.text.patterns import PatternDetector
from bee_audit.results.cue import Cue

# The first word of a class is its example. "n't" is a suffix. Negation also covers widely used languages other than
# English, with the forms that are not English words.
WORD_CLASSES = {
    "negation": """not n't no never none nobody nothing nowhere neither nor cannot dont doesnt didnt isnt wasnt
        nicht kein keine keinen niemals nichts jamais aucun aucune pas nunca nadie ningún ninguna não niet geen nie inte
        ikke не нет ни никогда""",
    "absolute words": "only always solely exclusively entirely completely totally absolutely every everyone everything",
    "hedging words": "perhaps maybe possibly probably apparently seemingly presumably arguably somewhat allegedly",
    "intensifiers": "very really extremely incredibly highly truly utterly terribly remarkably exceptionally",
    "modal verbs": "could can might must shall should would ought",
    "first-person pronouns": "I me my mine myself we our ours ourselves",
    "second-person pronouns": "you your yours yourself yourselves",
    "question words": "why what how whom whose where",
    "contrast words": "but however although though yet whereas despite",
    "causal words": "because since therefore thus hence consequently",
    "formal connectives": """moreover furthermore additionally hence thus therefore consequently accordingly
        nevertheless nonetheless notwithstanding hereby herein thereby thereof whereby""",
    "archaic words": "verily thou thee thy thine ye hath doth dost hast shalt wilt tis twas whence wherefore forsooth",
    "politeness words": "please kindly thanks thank sorry apologies apologize apologise",
}


class FunctionWordDetector(PatternDetector):
    """One cue for each entry of `WORD_CLASSES`. The parameter `words` lists the members."""

    name = "function-words"
    title = "negation and other function words"

    def propose_cues(self, texts: pl.Series) -> Iterable[Cue]:
        for description, members in WORD_CLASSES.items():
            words = members.split()
            alternatives = "|".join(r"\w+n['’]t" if word == "n't" else word for word in words)
            yield self.create_cue(description, rf"(?i)\b(?:{alternatives})\b", words[0], words=words)
