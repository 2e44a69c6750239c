"""Speaking with each format of a stand-in, and what a user can get wrong."""

import os
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import soundfile

from tests.support import damaged_copy
from tests.support.kokoro import model_file
from voxkiln.runtime import extras, load
from voxkiln.runtime.bundle.manifest import Bundle

FORMATS = ["audiocpp", "crispasr", "onnx"]


@pytest.fixture
def say(voxkiln, tmp_path):
    return lambda bundle, *flags: voxkiln("say", bundle, "Hello there.", "-o", tmp_path / "a.wav", *flags)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_speaks_sentence_by_sentence(kokoro_stand_in, format):
    with load(kokoro_stand_in(format)) as speaker:
        assert (speaker.voices, speaker.languages) == (["af_random", "ef_random"], ["en-us", "es"])
        first, second = speaker.stream("Good morning. Good night.")
        np.testing.assert_array_equal(second.samples, speaker.speak("Good night.").samples)
        assert speaker.speak("Good morning.", speed=0.25).seconds > 2 * first.seconds


def test_a_voice_and_a_language_each_choose_the_other(kokoro_stand_in):
    with load(kokoro_stand_in()) as speaker:
        spanish = speaker.speak("Hola.", voice="ef_random").samples
        assert np.array_equal(spanish, speaker.speak("Hola.", language="es_MX").samples)
        assert not np.array_equal(spanish, speaker.speak("Hola.", voice="ef_random", language="en").samples)
        assert speaker.reader.language_of("ef_random") == "es"


def test_a_copied_gguf_bundle_speaks_and_verifies_without_any_extra(kokoro_stand_in, tmp_path):
    copy = shutil.copytree(kokoro_stand_in(), tmp_path / "elsewhere")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', 'hydra', 'jieba', 'fugashi', 'crispasr']));"
        "from voxkiln.pipeline.cli import main;"
        "exit(main(['say', sys.argv[1], 'Hi.', '-o', sys.argv[2]]) or main(['verify', sys.argv[1]]))"
    )
    result = subprocess.run([sys.executable, "-c", program, copy, tmp_path / "a.wav"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "not ggml" in result.stderr
    assert "not ggml" in result.stdout
    assert soundfile.info(tmp_path / "a.wav").samplerate == 24000


def test_the_onnx_file_has_the_published_inputs_and_output(kokoro_stand_in):
    session = onnxruntime.InferenceSession(kokoro_stand_in("onnx") / "model.onnx")
    assert [(entry.name, entry.shape) for entry in (*session.get_inputs(), *session.get_outputs())] == [
        ("input_ids", [1, "sequence_length"]),
        ("style", [1, 256]),
        ("speed", [1]),
        ("waveform", [1, "num_samples"]),
    ]


def test_the_weightless_graph_takes_forced_durations(kokoro_stand_in):
    with load(kokoro_stand_in()) as speaker:
        inputs = {"input_ids": np.array([[0, 43, 0]]), "style": np.ones((1, 256), "f4"), "speed": np.ones(1, "f4")}
        free, forced = speaker.engine.run(inputs), speaker.engine.run(inputs | {"durations": np.array([5, 9, 2])})
    assert free["waveform"].size == 600 * free["predicted_durations"].sum()
    assert forced["waveform"].size == 600 * 16
    assert forced["predicted_durations"].tolist() == free["predicted_durations"].tolist()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--voice", "af_randon"], ["af_randon", "af_random"]),
        (["--voice", "jf_alpha"], ["jf_alpha", "ja", "languages="]),
        (["--lang", "fr"], ["fr", "left out", "languages="]),
        (["--lang", "de"], ["'de'", "en-us"]),
        (["--target", "ggml"], ["ggml", "audiocpp"]),
    ],
)
def test_a_wrong_choice_is_named(say, kokoro_stand_in, flags, words):
    say(kokoro_stand_in(), *flags).refused(*words)


@pytest.mark.parametrize("format", ["audiocpp", "crispasr"])
@pytest.mark.parametrize("resealed", [False, True])
def test_a_truncated_gguf_is_named(say, kokoro_stand_in, tmp_path, format, resealed):
    def truncate(bundle):
        os.truncate(model_file(bundle), model_file(bundle).stat().st_size - 100)

    bundle = damaged_copy(kokoro_stand_in(format), tmp_path, truncate if resealed else lambda _: None)
    if not resealed:
        truncate(bundle)
    say(bundle).refused("kokoro-q8_0.gguf", "bytes")


def test_ggml_refuses_a_language_that_its_front_end_cannot_read(voxkiln, say, kokoro_build, tmp_path):
    bundle = kokoro_build("source=stand-in", "languages=ja", "format=crispasr")
    say(bundle, "--target", "ggml").refused("ggml", "ja", "--target cpu")
    unlabelled = Bundle.open(damaged_copy(bundle, tmp_path, lambda _: None)).amend(weights="real")
    outcome = voxkiln("verify", unlabelled.folder)
    assert "not run  ja on ggml" in outcome.out
    assert outcome.out.endswith("not run on its target\n")


def test_a_missing_extra_is_named_and_spoils_only_its_language(voxkiln, say, kokoro_build, monkeypatch):
    bundle = kokoro_build("source=stand-in", "languages=en-us,zh", "format=onnx", "fast=false")
    installed = extras._installed
    monkeypatch.setattr(extras, "_installed", lambda library: None if library == "jieba" else installed(library))
    say(bundle, "--lang", "zh").refused("voxkiln[zh]")
    assert say(bundle).code == 0
    assert "not run  zh front end" in voxkiln("verify", bundle).out
