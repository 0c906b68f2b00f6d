"""Missing extras, and what start.py asks of the installers on each kind of machine."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from bee_audit import errors

START = Path(__file__).parents[2] / "start.py"


@pytest.mark.parametrize(("has_pip", "installer"), [(True, "pip"), (False, "uv pip")])
def test_a_missing_extra_gives_a_command_for_its_own_packages(monkeypatch, has_pip, installer):
    declared = ["numpy>=2", "ray[data]>=2.61; extra == 'ray'", "mypy; extra == 'dev'"]
    monkeypatch.setattr("importlib.metadata.requires", lambda name: declared)
    monkeypatch.setattr(errors, "find_spec", lambda name: has_pip)
    with pytest.raises(errors.InputError, match=rf"'ray' extra .* Run: {installer} install \"ray\[data\]>=[\d.]+\"$"):
        errors.import_extra("not_installed", "ray")


@pytest.mark.parametrize(
    ("platform", "gpu", "available", "tried", "warns"),
    [
        ("linux", False, "+cpu", ["pip"], False),
        ("linux", False, "--torch-backend", ["pip", "uv"], False),
        ("linux", False, "nothing", ["pip", "uv"], True),
        ("linux", True, "+cpu", [], False),
        ("win32", False, "+cpu", [], False),
        ("darwin", False, "+cpu", [], False),
    ],
)
def test_the_cpu_build_of_torch_is_sought_only_where_it_helps(capsys, platform, gpu, available, tried, warns):
    installers = []

    def python(*arguments, quiet=False):
        if "install" in arguments:
            installers.append(arguments[1])
        return available in " ".join(arguments)

    prefer_cpu_torch = runpy.run_path(str(START))["prefer_cpu_torch"]
    prefer_cpu_torch.__globals__.update(
        run_python=python, sys=SimpleNamespace(platform=platform), shutil=SimpleNamespace(which=lambda name: gpu)
    )
    prefer_cpu_torch()
    assert (installers, "default build" in capsys.readouterr().out) == (tried, warns)
