"""A catalogue voice's published checkpoint. The hub is a mock with the dataset's layout, and the card is a fake."""

import io

import pytest
import torch

from tests.support.vits import QUICK
from voxkiln.train.loop.checkpoints import Checkpoints

NAME, FOLDER = "en_US-tiny-medium", "en/en_US/tiny/medium"
DATASET, CATALOGUE = "datasets/rhasspy/piper-checkpoints", "rhasspy/piper-voices"


@pytest.fixture
def train(voxkiln, mock_hub, tiny_voice, tiny_corpus, tmp_path, monkeypatch):
    """The run believes in a card when it chooses its base and its decoder, and then steps on the CPU."""
    from huggingface_hub import constants, hf_api

    files = {f"{FOLDER}/{NAME}.{end}": (tiny_voice / f"model.{end}").read_bytes() for end in ("onnx", "onnx.json")}
    mock_hub.commit(CATALOGUE, files)
    template = mock_hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    for name, value in {"ENDPOINT": mock_hub.url, "HUGGINGFACE_CO_URL_TEMPLATE": template}.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hf_api.api, "endpoint", mock_hub.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(*words, device="cuda"):
        monkeypatch.setattr("voxkiln.train.loop.starting_point.device_for", lambda _: device)
        keys = (f"data={tiny_corpus}", f"base={NAME}", f"out={tmp_path}", "trainer.max_steps=1", "until=train")
        outcome = voxkiln("build", "voice", *keys, *QUICK, *words)
        assert outcome.code == 0, outcome.err
        return outcome.err, Checkpoints(tmp_path / "checkpoints").summary().record

    return run


@pytest.fixture
def published(mock_hub, tiny_voice):
    """A tiny checkpoint stands in for Piper's, which tests/export/vits reads from Piper's own trainer."""
    content, file = torch.load(tiny_voice.parent / "checkpoints" / "last.ckpt", weights_only=True), io.BytesIO()
    torch.save({name: content[name] for name in ("state_dict", "voxkiln")}, file)
    files = {"epoch=99-step=900.ckpt": b"older", "epoch=100-step=1000.ckpt": file.getvalue(), "config.json": b"{}"}
    other = {"en/en_US/tiny/medium_plus/epoch=500-step=1.ckpt": b"another voice"}
    return mock_hub.commit(DATASET, {f"{FOLDER}/{name}": data for name, data in files.items()} | other)


def test_a_card_goes_on_from_the_latest_checkpoint_and_pins_it(train, published, mock_hub):
    _, record = train()
    assert (record.decoder, record.fresh, record.fresh_discriminators) == ("hifi-gan", [], False)
    pinned = record.public()["base_checkpoint"]
    assert (pinned["name"], pinned["revision"]) == (f"{FOLDER}/epoch=100-step=1000.ckpt", published)
    del mock_hub.repos[DATASET]
    said, record = train("trainer.max_steps=2")
    assert "resuming at step 1" in said and record.base_checkpoint.sha256 == pinned["sha256"]


@pytest.mark.parametrize(
    ("files", "why"),
    [({"README.md": b""}, "has none for it"), ({f"{FOLDER}/epoch=1-step=1.ckpt": b"cut"}, "truncated")],
)
def test_without_a_checkpoint_it_says_so_and_takes_the_onnx_file(train, mock_hub, files, why):
    mock_hub.commit(DATASET, files)
    said, record = train()
    assert "starting from the ONNX file" in said and why in said
    assert (record.decoder, record.base_checkpoint) == ("source-filter", None)


def test_a_dataset_that_cannot_be_reached_costs_no_run(train, monkeypatch):
    def offline(*_):
        raise ConnectionError("no network")

    monkeypatch.setattr("huggingface_hub.dataset_info", offline)
    said, record = train()
    assert "no network" in said and record.decoder == "source-filter"


def test_a_cpu_downloads_no_checkpoint(train, published, mock_hub):
    assert train(device="cpu")[1].decoder == "source-filter"
    assert not [request for request in mock_hub.requests if "checkpoints" in request]
