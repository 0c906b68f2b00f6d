import numpy as np
import pytest

from bee_audit.data import ReadOptions, Source, read_dataset, reread_dataset
from bee_audit.errors import InputError


def read_numbered_texts(labels, **options):
    return read_dataset([f"text {i}" for i in range(len(labels))], labels, options=ReadOptions(**options))


def get_sides(texts, labels):
    return dict(zip(texts, read_dataset(texts, labels).held_out.tolist(), strict=True))


def test_about_a_fifth_of_each_class_is_held_out():
    dataset = read_numbered_texts(["a"] * 5000 + ["b"] * 500 + ["d"] * 2 + ["e"])
    assert [dataset.held_out[dataset.labels == label].mean() for label in (0, 1)] == pytest.approx([0.2, 0.2], abs=0.04)
    assert not dataset.own_validation
    assert any("one or two distinct rows" in note and "'d', 'e'" in note for note in dataset.notes)


@pytest.mark.parametrize("seed", range(5))
def test_appending_removing_reordering_and_relabelling_move_no_row(seed):
    rng = np.random.default_rng(seed)
    texts = [f"text {index}" for index in range(300)]
    expected = get_sides(texts, rng.choice(["a", "b", "c"], size=300))
    subset = rng.permutation(texts)[: rng.integers(60, 300)].tolist()
    assert get_sides(subset, rng.choice(["a", "b"], size=len(subset))).items() <= expected.items()


def test_a_class_whose_rows_all_hash_to_held_out_keeps_a_training_row():
    texts = [f"text {index}" for index in range(100)]
    sides = get_sides(texts, ["a", "b"] * 50)
    dataset = read_dataset(texts, ["rare" if sides[text] else "common" for text in texts])
    assert dataset.held_out[dataset.labels == 1].sum() == sum(sides.values()) - 1


def test_every_class_of_ten_rows_has_rows_on_both_sides():
    dataset = read_numbered_texts([f"class {index // 10}" for index in range(1000)])
    assert set(dataset.labels[dataset.held_out]) == set(dataset.labels[~dataset.held_out]) == set(range(100))


def test_the_fingerprint_covers_the_split():
    first, again, other = (read_numbered_texts(["a", "b"] * 50, seed=seed).fingerprint for seed in (1, 1, 2))
    assert first == again != other


def test_a_source_stored_by_release_0_2_0_keeps_its_split_and_fingerprint(write):
    rows = "".join(f"#{index} the same words in every row here,{'ab'[index % 2]}\n" for index in range(20))
    dataset = reread_dataset(
        Source.model_validate({"data": [str(write(f"text,label\n{rows}"))], "options": {"seed": 3}})
    )
    assert np.flatnonzero(dataset.held_out).tolist() == [3, 12, 13, 16]
    assert dataset.fingerprint == "24de212f873ae784a937c3a54ddd163983bbb486a912dd0b85a90b53261a84d2"
    assert dataset.original.tolist() == list(range(20))


def test_the_seed_determines_the_split():
    first, again, other = (read_numbered_texts(["a", "b"] * 50, seed=seed).held_out.tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("seed", range(30))
def test_copies_stay_together_and_every_class_is_trained(seed):
    rng = np.random.default_rng(seed)
    numbers = rng.integers(25, size=80)
    texts = [rng.choice(["text {}", "TEXT  {} "]).format(number) for number in numbers]
    labels = rng.choice(5, size=80, p=[0.5, 0.4, 0.05, 0.03, 0.02])
    dataset = read_dataset(texts, labels, options=ReadOptions(seed=seed))
    assert dataset.original.tolist() == [numbers.tolist().index(number) for number in numbers]
    assert not set(numbers[dataset.held_out]) & set(numbers[~dataset.held_out])
    assert set(dataset.labels[~dataset.held_out]) == set(dataset.labels)


def test_conflicting_copies_are_reported_by_row():
    notes = read_dataset(["", "a", "b", "A"], ["x", "x", "y", "y"]).notes
    assert "Duplicates with conflicting labels: 1, such as rows 2 and 4." in notes


def test_separate_validation_file(write):
    train, held = write("text,label\na,x\nb,y\n", "one.csv"), write("Label,Text\nX,a\nz,c\ny,d\n", "two.csv")
    dataset = read_dataset(train, validation=held)
    assert (dataset.own_validation, dataset.classes) == (True, ("x", "y"))
    assert (dataset.rows.tolist(), dataset.held_out.tolist()) == ([0, 1, 2, 4], [False, False, True, True])
    assert "only in the validation" in dataset.skipped[0].reason
    assert reread_dataset(dataset.source).held_out.tolist() == dataset.held_out.tolist()


def test_validation_in_memory():
    dataset = read_dataset(["a", "b"], ["x", "y"], validation=(["c"], ["y"]))
    assert (dataset.held_out.tolist(), dataset.source) == ([False, False, True], None)
    with pytest.raises(InputError, match="No row of `validation`"):
        read_dataset(["a", "b"], ["x", "y"], validation=(["c"], ["z"]))


@pytest.mark.parametrize(
    ("column", "values", "named"),
    [("split", ["train", "Train", "dev", "test"], None), ("fold", [0, 0, 1, 2], "fold")],
)
def test_split_column(column, values, named):
    data = {"text": list("abcd"), "label": list("xyxy"), column: values}
    dataset = read_dataset(data, options=ReadOptions(split_column=named))
    assert (dataset.held_out.tolist(), [skip.row for skip in dataset.skipped]) == ([False, False, True], [4])


def test_a_split_column_of_zeros_and_ones_is_ambiguous():
    with pytest.raises(InputError, match="`split_column` 's' holds '0', '1'"):
        read_dataset({"text": ["a", "b"], "label": ["x", "y"], "s": [0, 1]}, options=ReadOptions(split_column="s"))


def test_files_named_as_splits(write, tmp_path):
    write("text,label\na,x\nb,y\n", "train.csv")
    write("text,label\nc,x\n", "dev.csv")
    write("text\nd\n", "test.csv")
    for data in (tmp_path, str(tmp_path / "*.csv")):
        dataset = read_dataset(data)
        assert (dataset.samples, dataset.held_out.tolist()) == (["a", "b", "c"], [False, False, True])
        assert "test.csv" in dataset.notes[0]
