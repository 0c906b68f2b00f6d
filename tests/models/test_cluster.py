"""Scanning on a real, private Ray instance."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from object_store import mock_s3, upload_directory
from shapes import draw_shapes

import bee_audit

pytestmark = [pytest.mark.models, pytest.mark.skipif(not find_spec("ray"), reason="needs the 'ray' extra")]


def test_scans_on_ray_find_what_one_process_finds(tmp_path):
    directory, run = draw_shapes(tmp_path / "shapes"), tmp_path / "run"
    (directory / "circle" / "broken.png").write_bytes(b"not an image")
    with mock_s3() as store:
        url = upload_directory(store, directory)
        # In a process of its own, because Ray takes its settings from the environment as it is imported.
        script = [sys.executable, Path(__file__).with_name("ray_scenarios.py"), url, directory, run]
        done = subprocess.run(script, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        assert bee_audit.load(run).predict([f"{url}/triangle/5.png"], "zero-shot") == ["triangle"]
