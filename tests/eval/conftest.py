import pytest

from tests.support.eval import RATE, Stage
from voxkiln.eval import intelligibility, short_utterances
from voxkiln.runtime import Speech


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXKILN_CACHE", str(tmp_path / "cache"))
    stage = Stage(tmp_path)

    def fake_espeak(texts, _):
        return [Speech(stage.clip(text, stage.dropped_by_espeak), RATE) for text in texts]

    for module in (intelligibility, short_utterances):
        monkeypatch.setattr(module, "espeak_speech", fake_espeak)
    return stage
