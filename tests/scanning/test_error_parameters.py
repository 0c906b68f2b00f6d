import pickle

import pytest

from bee_audit.errors import InputError, Parameter


@pytest.mark.parametrize("text", ["{label} {0} {", "--seed", "my --old/a", "100%s `x`"])
def test_parameters_are_spelled_for_each_interface_and_text_is_unchanged(text):
    error = InputError(f"No column {text}. Choose with ", Parameter("label_column"), ".")
    assert str(error) == f"No column {text}. Choose with `label_column`."
    assert error.format_for_command_line() == f"No column {text}. Choose with --label-column."


def test_a_nested_or_pickled_error_keeps_its_parameters():
    cause = InputError(("Try ", Parameter("precision", "--precision fp32", '"fp32"')), ".")
    error = pickle.loads(pickle.dumps(InputError("It failed. ", cause)))
    assert str(error) == 'It failed. Try `precision="fp32"`.'
    assert error.format_for_command_line() == "It failed. Try --precision fp32."
