"""The studio in this process. Here `check` runs in this process too, since a child takes seconds to start."""

from contextlib import ExitStack, closing

import numpy as np
import pytest
from starlette.testclient import TestClient

from tests.support.vits import tones, write_corpus
from voxkiln.pipeline.cli import main
from voxkiln.train.studio.app import create_app
from voxkiln.train.studio.studio import Studio

TOKEN = "0123abcd"


class Tab(TestClient):
    """What the page's scripts ask of the studio."""

    def clips(self, show="all"):
        return {clip["id"]: clip for clip in self.get("clips", params={"show": show}).json()["items"]}

    def state(self):
        return self.get("state").json()

    def edit(self, clip, action, text=""):
        return self.post("edit", json={"action": action, "key": clip["key"], "seen": clip["text"], "text": text})

    def take(self, text, samples=None, again=None, rate=22050, **query):
        samples = np.pad(tones(20), 8000) if samples is None else samples
        query |= {"key": again["key"], "seen": again["text"]} if again else {}
        return self.post("takes", params={"rate": rate, "text": text, **query}, content=samples.astype("<f4").tobytes())

    def undo(self):
        return self.post("undo", params={"number": self.state()["undo"]["number"]})


@pytest.fixture
def corpus(tmp_path):
    return write_corpus(tmp_path / "corpus", ["Hi, you.", "Go on!", "A red hen."])


@pytest.fixture
def open_studio(monkeypatch, tmp_path):
    def check_here(studio):
        keys = (f"{key}={value}" for key, value in studio.keys.items())
        main(["check", str(studio.corpus), *keys, "eval.whisper=null", "--json"])
        studio.review.take_saved_check()

    def opened(folder, checks=False, **keys):
        monkeypatch.setattr(Studio, "check", check_here if checks else lambda studio: None)
        keys = {"language": "en-us", "whisper": "null", "out": str(tmp_path / "out")} | keys
        studio = stack.enter_context(closing(Studio(folder, {key: value for key, value in keys.items() if value})))
        tab = Tab(create_app(studio, TOKEN), f"http://127.0.0.1:8001/{TOKEN}/")
        tab.studio = studio
        return tab

    with ExitStack() as stack:
        yield opened
