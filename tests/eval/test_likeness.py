"""Likeness as a share of the speaker's own, and loading CAM++. The quick tests use a stand-in with its inputs."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from tests.support.speaker_models import campplus_file
from tests.support.vits import UNSCORED, tones
from voxkiln.eval.options import SPEAKER_MODEL_REPO, SPEAKER_MODEL_REVISION, EvalOptions
from voxkiln.eval.scorers import campplus
from voxkiln.eval.scorers.suite import Scorers
from voxkiln.eval.scores import Result
from voxkiln.eval.similarity import add_speaker_similarity, passages
from voxkiln.eval.utterances import SpeechSet, Utterance
from voxkiln.runtime import Speech, hub
from voxkiln.runtime.audio.files import read_audio
from voxkiln.runtime.errors import DownloadFailed


def write_stand_in(file, bands=80):
    """A stand-in for CAM++ that gives the size of each band. `feature` is the makers' name for the input."""
    node = helper.make_node("ReduceL2", ["feature"], ["embedding"], axes=[1], keepdims=0)
    given = helper.make_tensor_value_info("feature", TensorProto.FLOAT, ["batch", "frames", bands])
    gives = helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["batch", bands])
    graph = helper.make_graph([node], "stand-in", [given], [gives])
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)]), file)
    return file


class ByLevel:
    """A fake speaker model, whose embedding is at the angle that a clip's peak gives."""

    name = description = "a fake"

    def score(self, speech):
        angle = np.abs(speech.samples).max()
        return [float(np.cos(angle)), float(np.sin(angle))]


def test_the_share_is_of_the_named_speakers_own_recordings(tmp_path):
    def clip(angle, speaker=None):
        audio = tones(0, 6.0, 16_000)
        np.save(file := tmp_path / f"{angle}.npy", audio * angle / np.abs(audio).max())
        return Utterance(text="", file=file, sample_rate=16_000, speaker=speaker)

    def scored(**fields):
        speech_set = SpeechSet(name="a", label="a", language="en", **fields)
        sentences = [{"text": "", "seconds": 6}] * len(speech_set.utterances)
        return speech_set, Result(name="a", label="a", language="en", sentences=sentences)

    scorers = Scorers(EvalOptions())
    vars(scorers)["speaker"] = ByLevel()
    recorded = scored(
        utterances=[clip(0.1, "ann"), clip(0.95, "bob")], other_recordings=[clip(0.4, "ann"), clip(0.9, "bob")]
    )
    ann, stranger = (scored(utterances=[clip(0.8)], target="cpu", speaker=name) for name in ("ann", "base"))
    add_speaker_similarity([ann, stranger, recorded], scorers)
    assert ann[1].likeness.share == pytest.approx(np.cos(0.7) / np.cos(0.3)) and not ann[1].likeness.flattered
    assert stranger[1].likeness is None


def test_passages_lose_no_speech():
    clips = [Speech(tones(seed, 2.5, 16_000), 16_000) for seed in range(7)]
    assert [len(passage.samples) / 16_000 for passage in passages(clips)] == [7.5, 10]


def test_the_default_is_pinned_and_resemblyzer_stands_in_for_it(tmp_path, monkeypatch):
    def download(repo, names, *, revision, cure):
        assert (repo, names, revision) == (SPEAKER_MODEL_REPO, [campplus.FILE], SPEAKER_MODEL_REVISION)
        if not (tmp_path / campplus.FILE).exists():
            raise DownloadFailed(f"Could not download it.\n{cure}")
        return hub.Snapshot(tmp_path)

    monkeypatch.setattr(hub, "download", download)
    offline = Scorers(EvalOptions())
    assert offline.speaker.name == "Resemblyzer" and "eval.speaker_model=FILE" in offline.not_used["CAM++"]
    write_stand_in(tmp_path / campplus.FILE)
    assert Scorers(EvalOptions()).speaker.name == "CAM++"


def test_a_users_own_model_scores_or_is_refused(voxkiln, tiny_voice, tiny_corpus, tmp_path):
    def evaluate(model):
        keys = "language=en-us", f"out={tmp_path / 'out'}", f"eval.speaker_model={model}", *UNSCORED
        return voxkiln("eval", tiny_voice, tiny_corpus, *keys)

    evaluate(write_stand_in(tmp_path / "narrow.onnx", bands=40)).refused("narrow.onnx", "80] filter banks")
    assert evaluate(write_stand_in(tmp_path / "own.onnx")).code == 0
    assert "own.onnx" in json.loads((tmp_path / "out/report.json").read_text())["scorers"]["Speaker similarity"]


IN_SHERPA = """
import json, sys, numpy, sherpa_onnx
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=sys.argv[1]))
stream = extractor.create_stream()
stream.accept_waveform(16000, numpy.load(sys.argv[2]))
stream.input_finished()
print(json.dumps(list(extractor.compute(stream))))
"""


@pytest.mark.real
def test_campplus_agrees_with_sherpa_onnx_and_tells_readers_apart(shared_data, peer_python, tmp_path, monkeypatch):
    model = campplus.CamPlusPlus(campplus_file())
    files = [file for reader in ("1688", "2033") for file in sorted((shared_data / "readers" / reader).glob("*"))[:2]]
    first, same, other, _ = (np.array(model.score(Speech(*read_audio(file)))) for file in files)
    assert first @ same > 0.7 > 0.4 > first @ other
    np.save(tmp_path / "clip.npy", read_audio(files[0])[0])
    command = [peer_python("vits"), "-c", IN_SHERPA, campplus_file(), tmp_path / "clip.npy"]
    theirs = np.array(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))
    # sherpa-onnx's own filter bank ends 400 Hz lower than the makers', so ours is given the same end here.
    monkeypatch.setattr(campplus, "HIGHEST_HZ", 7600)
    assert np.array(model.score(Speech(*read_audio(files[0])))) @ theirs / np.linalg.norm(theirs) > 0.99
