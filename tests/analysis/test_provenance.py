import numpy as np
import polars as pl
import pytest
from PIL import Image
from report_factories import make_context

from bee_audit.analysis.concentration import find_concentrated_range, find_concentrated_value
from bee_audit.analysis.provenance import add_provenance
from bee_audit.analysis.repetition import find_shared_ngram
from bee_audit.analysis.rows import build_matching_rows_table
from bee_audit.arrays import normalize_rows

ROWS = 600
YES = np.arange(ROWS) % 2 == 0
LABELS = np.where(YES, "yes", "no")


def make_table(seed=0, **columns):
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"w{n}" for n in rng.integers(5000, size=12)) for _ in range(ROWS)]
    return pl.DataFrame({"text": texts, "label": LABELS, **columns})


def draw_mask(rates, seed=1):
    return np.random.default_rng(seed).random(ROWS) < rates


def trace_provenance(data, carried, **options):
    return add_provenance(make_context(data, carried, **options)).findings[0].provenance


def list_concentrations(provenance):
    return [(part.kind, part.name, part.value, part.within_class) for part in provenance.concentrations]


def test_the_best_row_range_and_value_are_found_exactly():
    part = find_concentrated_range(np.repeat([False, True, False], [30, 20, 50]), 1)
    assert (part.position, part.inside.count, part.inside.total, part.outside.count) == ((30, 49), 20, 20, 0)
    part = find_concentrated_value(np.repeat([0, 2], [2, 18]), np.array([40, 40, 20]), 1)
    assert (part.position, part.inside.value, part.outside.value) == ((2,), 0.9, 0.025)


@pytest.mark.parametrize("rate", [0.0, 0.03, 0.2, 0.5, 1.0])
def test_chance_alone_rarely_gives_a_concentration(rate):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        carried, codes = rng.random(300) < rate, rng.integers(8, size=300)
        alarms += bool(
            find_concentrated_range(carried, 2) or find_concentrated_value(codes[carried], np.bincount(codes), 2)
        )
    assert alarms <= 10


def test_the_column_behind_a_cue_is_named_and_others_are_not():
    rng = np.random.default_rng(2)
    site, day = rng.choice(["north", "south", "east"], ROWS), rng.choice(["Mon", "Tue"], ROWS)
    carried = draw_mask(np.where(YES & (site == "east"), 0.9, 0.03))
    provenance = trace_provenance(make_table(site=site, day=day), carried)
    assert list_concentrations(provenance) == [("column", "site", "east", True)]
    assert provenance.concentrations[0].inside.count == (carried & YES & (site == "east")).sum()
    assert 'where site is "east"' in provenance.sentences[0]


def test_a_source_that_supplied_the_class_is_named_but_a_copy_of_the_label_is_not():
    provenance = trace_provenance(
        make_table(site=np.where(YES, "forum", "shop"), copy=LABELS), draw_mask(np.where(YES, 0.5, 0.02))
    )
    assert list_concentrations(provenance) == [("column", "site", "forum", False)]


def test_a_row_range_is_given_in_user_row_numbers_despite_skipped_rows():
    data = make_table().with_columns(text=pl.when(pl.int_range(ROWS) >= 10).then("text"))
    carried = YES & (np.arange(ROWS) >= 200) & (np.arange(ROWS) <= 300)
    assert list_concentrations(trace_provenance(data, carried)) == [("stretch", "rows", "201 to 301", True)]


def test_a_file_sorted_by_class_is_no_row_range():
    in_class = np.arange(ROWS) < 300
    provenance = trace_provenance(
        make_table(label=np.where(in_class, "yes", "no")), draw_mask(np.where(in_class, 0.6, 0.02))
    )
    assert (provenance.concentrations, provenance.duplicates, provenance.template) == ((), None, None)
    assert "could not be traced" in provenance.sentences[0]


def test_duplicates_are_reported_only_if_the_matching_rows_are_what_is_copied():
    carried, texts = YES & draw_mask(0.3), make_table()["text"].to_numpy()
    texts[np.flatnonzero(carried)[:50]] = "the one secret text"
    provenance = trace_provenance(make_table(text=texts.tolist()), carried)
    assert (provenance.duplicates.share.count, provenance.duplicates.example) == (49, "the one secret text")
    assert "secret" not in " ".join(provenance.sentences)
    assert trace_provenance(pl.concat([make_table(), make_table()]), np.tile(carried, 2)).duplicates is None


@pytest.mark.parametrize("wording", ["this message was sent from my secret phone", "本邮件由我的手机自动发送"])
def test_a_template_is_reported_only_if_it_sets_the_matching_rows_apart(wording):
    carried, signed = YES & draw_mask(0.4), pl.col("text") + f" {wording}"
    provenance = trace_provenance(
        make_table().with_columns(text=pl.when(pl.Series(carried)).then(signed).otherwise("text")), carried
    )
    assert (provenance.template.share.value, provenance.template.example) == (1, wording)
    assert wording not in " ".join(provenance.sentences)
    assert trace_provenance(make_table().with_columns(text=signed), carried).template is None


@pytest.mark.parametrize(("inside", "outside", "blind"), [(0.8, 0.05, True), (0.4, 0.4, False), (0.05, 0.8, False)])
def test_validation_reveals_a_cue_only_if_it_breaks_the_link(inside, outside, blind):
    validating = np.arange(ROWS) >= 400
    carried = draw_mask(np.where(validating, np.where(YES, inside, outside), np.where(YES, 0.8, 0.05)))
    provenance = trace_provenance(make_table(split=np.where(validating, "validation", "train")), carried)
    assert provenance.validation.blind == blind
    assert provenance.validation.inside.count == (carried & YES & validating).sum()
    assert ("cannot reveal" in provenance.sentences[-1]) == blind
    assert not provenance.concentrations


class ConstantMatchEncoder:
    """Cannot tell the images of the `trap` directory apart."""

    name = "coarse"

    def embed(self, images):
        rows = np.random.default_rng(0).normal(size=(len(images), 32))
        rows[["trap" in image.name for image in images]] = 1
        return normalize_rows(rows)

    embed_phrases = embed


@pytest.mark.parametrize("fixed_camera", [True, False])
def test_images_are_traced_to_a_directory_and_to_near_copies_by_their_pixels(tmp_path, fixed_camera):
    rng, names = np.random.default_rng(0), [f"{'trap' if n % 4 == 0 else 'web'}/{n}.png" for n in range(80)]
    scene = rng.integers(240, size=(24, 24))
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        ground = scene if fixed_camera and "trap" in name else rng.integers(240, size=(24, 24))
        frame = ground + rng.integers(10, size=(24, 24))
        frame[tuple(rng.integers(24, size=(2, 3)))] += 128  # Moving subjects, or the frames would be duplicates.
        Image.fromarray(frame.astype(np.uint8)).save(tmp_path / name)
    pl.DataFrame({"file_name": names, "label": LABELS[:80]}).write_csv(tmp_path / "data.csv")
    provenance = trace_provenance(
        tmp_path / "data.csv", ["trap" in name for name in names], encoder=ConstantMatchEncoder()
    )
    assert list_concentrations(provenance) == [("folder", "folder", "trap", True)]
    assert (provenance.template is not None) == fixed_camera


def test_matching_rows_are_listed_under_user_ids_with_user_columns():
    texts = ["", "same", "Same", "other", *make_table()["text"][4:]]
    data = make_table(text=texts, key=[f"k{n:03}" for n in range(ROWS)], held_out=["a", "b"] * 300)
    context = make_context(data, np.arange(ROWS) < 4, id_column="key")
    finding = context.report.findings[0]
    rows = build_matching_rows_table(context.dataset, context.get_match_mask(finding), finding.label)
    assert rows.select("id", "row", "class", "counterexample", "duplicate_of", "text", "held_out_").rows() == [
        ("k001", 2, "no", True, None, "same", "b"),
        ("k002", 3, "yes", False, "k001", "Same", "a"),
        ("k003", 4, "no", True, None, "other", "b"),
    ]


@pytest.mark.parametrize(("sharing", "found"), [(39, False), (40, True), (100, True)])
def test_a_template_is_found_even_if_its_matching_rows_come_last(sharing, found):
    ending = "Sent from my old phone, it's fine"
    texts = [f"word{n} " * 8 + ending * (n >= 100 - sharing) for n in range(100)]
    assert find_shared_ngram(texts, []) == ((sharing, "sent from my old phone it fine") if found else None)
