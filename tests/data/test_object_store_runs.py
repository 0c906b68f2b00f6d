"""The steps after a scan, on a run whose images are in an object store."""

import numpy as np
import pytest
from editors.image.synthetic_images import ColourEncoder, draw_image
from object_store import mock_s3, upload_directory

import bee_audit
from bee_audit.models.entailment import EntailmentModel


def test_a_saved_run_is_stressed_and_reported(tmp_path, monkeypatch):
    # No language model is needed to tell that a ground does not define a fruit.
    monkeypatch.setattr(EntailmentModel, "__init__", lambda *_, **__: None)
    monkeypatch.setattr(EntailmentModel, "compute_log_odds", lambda self, pairs: np.full(len(pairs), -9.0))
    rng = np.random.default_rng(0)
    for fruit, grounds in {"apple": ("sea", "desert"), "plum": ("desert", "sea")}.items():
        (tmp_path / "fruit" / fruit).mkdir(parents=True)
        for index in range(20):
            draw_image(rng, fruit, grounds[index == 0], side=96).open().save(
                tmp_path / "fruit" / fruit / f"{index}.jpg"
            )
    run = tmp_path / "run"
    with mock_s3() as store:
        url = upload_directory(store, tmp_path / "fruit")
        bee_audit.scan(url, encoder=ColourEncoder(), out=run)
        audit = bee_audit.load(run, encoder=ColourEncoder())
        audit.stress(findings=["apple/sea"])
        audit.save()
        assert audit.predict([f"{url}/plum/2.jpg", "s3://other/plum/2.jpg"], "probe") == ["plum", None]
        store.copy(f"{url}/plum/1.jpg", f"{url}/apple/1.jpg")
        with pytest.raises(bee_audit.InputError, match="data has changed"):
            bee_audit.load(run, encoder=ColourEncoder()).stress(findings=["apple/sea"])
    assert audit.report.get_finding("apple/sea").stress.probability_change > 0
    assert "data:image/" in (run / "report.html").read_text(encoding="utf-8")
    assert not any(b"dummy-secret" in path.read_bytes() for path in run.rglob("*") if path.is_file())
