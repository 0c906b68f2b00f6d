"""Make the extract of WordNet 3.0 that ships in the package.

    python tools/build_wordnet.py /usr/share/wordnet    # the directory of Debian's wordnet-base

A synset is one meaning, and a sense is one word in one meaning. `bee_audit.language.lexicon` reads the result.
"""

import argparse
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ASSETS = Path(__file__).parent.parent / "src" / "bee_audit" / "language" / "assets"
FILES = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
SYNSET_LINKS = {"@": "hypernyms", "~": "hyponyms", "%p": "parts", "&": "similar"}
FORM_LINKS = {"+", "\\", "<"}  # derivation, pertainym, participle

Address = tuple[str, str]  # part of speech and offset


@dataclass(frozen=True)
class Synset:
    category: int
    type: str
    words: list[str]
    lexical_ids: list[int]
    pointers: list[tuple[str, Address, int, int]]  # symbol, target, source word and target word (from 1)
    definition: str


def read_records(path: Path) -> Iterator[str]:
    return (line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith(" "))


def normalize_word(word: str) -> str:
    return re.sub(r"\((a|p|ip)\)", "", word).replace("_", " ").lower()


def read_synsets(directory: Path) -> dict[Address, Synset]:
    synsets = {}
    for pos, name in FILES.items():
        for line in read_records(directory / f"data.{name}"):
            head, _, gloss = line.partition("|")
            offset, category, type_, size, *fields = head.split()
            end = 2 * int(size, 16)
            links = fields[end + 1 : end + 1 + 4 * int(fields[end])]
            pointers = [
                (symbol, (target_pos, target), int(words[:2], 16), int(words[2:], 16))
                for symbol, target, target_pos, words in zip(*[iter(links)] * 4, strict=True)
            ]
            words, ids = [normalize_word(word) for word in fields[:end:2]], [int(id_, 16) for id_ in fields[1:end:2]]
            synsets[pos, offset] = Synset(int(category), type_, words, ids, pointers, gloss.partition('"')[0])
    return synsets


def read_senses(directory: Path) -> list[tuple[str, Address]]:
    """Every sense, by word, then by part of speech, then commonest first."""
    senses = []
    for pos, name in FILES.items():
        for line in read_records(directory / f"index.{name}"):
            word, _, count, *fields = line.split()
            senses += [(normalize_word(word), (pos, offset)) for offset in fields[-int(count) :]]
    return sorted(senses, key=lambda sense: sense[0])


def build_sense_key(word: str, synset: Synset, synsets: dict[Address, Synset]) -> str:
    head = ":"
    if synset.type == "s":
        head_synset = next(synsets[target] for symbol, target, _, _ in synset.pointers if symbol == "&")
        head = f"{head_synset.words[0]}:{head_synset.lexical_ids[0]:02}"
    lexical_id = synset.lexical_ids[synset.words.index(word)]
    return f"{word}%{'nvars'.index(synset.type) + 1}:{synset.category:02}:{lexical_id:02}:{head}"


def has_same_stem(one: str, other: str) -> bool:
    shorter = min(len(one), len(other))
    stem = max(5, math.ceil(0.7 * shorter))
    return shorter >= stem and one[:stem] == other[:stem]


def pack_pairs(pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """Sorted pairs as two rows of differences, which compress well."""
    return np.diff(np.array(sorted(set(pairs))).T, prepend=0).astype(np.int32, order="C")


def pack_lines(texts: Iterable[str]) -> np.ndarray:
    return np.frombuffer("\n".join(texts).encode(), dtype=np.uint8)


def build_extract(directory: Path) -> dict[str, np.ndarray]:
    synsets, senses = read_synsets(directory), read_senses(directory)
    synset_ids = {address: index for index, address in enumerate(synsets)}
    sense_ids = {sense: index for index, sense in enumerate(senses)}
    word_ids = {word: index for index, word in enumerate(dict.fromkeys(word for word, _ in senses))}
    counts = {
        normalize_word(key): int(count) for key, _, count in map(str.split, read_records(directory / "cntlist.rev"))
    }

    links = defaultdict(list)
    for address, synset in synsets.items():
        for symbol, target, source_word, target_word in synset.pointers:
            if symbol in SYNSET_LINKS:
                links[SYNSET_LINKS[symbol]].append((synset_ids[address], synset_ids[target]))
            elif source_word and (symbol == "!" or symbol in FORM_LINKS):
                word, other = synset.words[source_word - 1], synsets[target].words[target_word - 1]
                links["antonyms" if symbol == "!" else "forms"] += [
                    (sense_ids[word, address], word_ids[other]),
                    (sense_ids[other, target], word_ids[word]),
                ]
        # WordNet leaves some derivations to the definition: a surgeon "specializes in surgery".
        for word in filter(str.isalpha, synset.words):
            for other in re.findall(r"[a-z]+", synset.definition):
                if other in word_ids and has_same_stem(word, other):
                    links["forms"].append((sense_ids[word, address], word_ids[other]))

    exceptions = (
        f"{pos}\t{normalize_word(form)}\t{normalize_word(base)}"
        for pos, name in FILES.items()
        for form, *bases in map(str.split, read_records(directory / f"{name}.exc"))
        for base in bases
    )
    instances = [any(pointer[0] == "@i" for pointer in synset.pointers) for synset in synsets.values()]
    return {
        "words": pack_lines(word_ids),
        "exceptions": pack_lines(exceptions),
        "senses": pack_pairs((word_ids[word], index) for index, (word, _) in enumerate(senses)),
        "members": pack_pairs((synset_ids[address], index) for index, (_, address) in enumerate(senses)),
        "counts": np.array(
            [counts.get(build_sense_key(w, synsets[a], synsets), 0) for w, a in senses], dtype=np.uint16
        ),
        "leads": np.array([synsets[address].words[0] == word for word, address in senses]),
        "categories": np.array([synset.category for synset in synsets.values()], dtype=np.uint8),
        "instances": np.array(instances),
        **{name: pack_pairs(pairs) for name, pairs in links.items()},
    }


def read_licence(directory: Path) -> str:
    """The notice at the head of every database file, without its line numbers."""
    notice = [
        line for line in (directory / "data.adv").read_text(encoding="utf-8").splitlines() if line.startswith(" ")
    ]
    return "".join(re.sub(r"^ +\d+ ", "", line).rstrip() + "\n" for line in notice)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Make the extract of WordNet 3.0 that ships in the package.")
    parser.add_argument("directory", type=Path, help="the directory of WordNet's database files")
    source = parser.parse_args().directory
    np.savez_compressed(ASSETS / "wordnet.npz", allow_pickle=False, **build_extract(source))
    (ASSETS / "wordnet-LICENSE.txt").write_text(read_licence(source), encoding="utf-8")
