"""What the GGUF files hold, as real ggml, eSpeak NG and the `gguf` package read them."""

import ctypes
import json
import subprocess
import sys
from pathlib import Path

import crispasr
import gguf
import numpy as np
import pytest

from tests.support.kokoro import model_file, sentences
from voxkiln.export.kokoro.model_spec import AUDIOCPP_REVISION
from voxkiln.runtime.bundle.gguf_file import GgufFile
from voxkiln.runtime.bundle.manifest import Bundle
from voxkiln.runtime.engines.kokoro.audiocpp import AudioCppPackage
from voxkiln.runtime.text.kokoro import front_end


class InitParameters(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.POINTER(ctypes.c_void_p)))


def package(bundle):
    return AudioCppPackage(Bundle.open(bundle))


@pytest.mark.parametrize("keys", [["audiocpp"], ["audiocpp", "precision=bf16"], ["crispasr"]])
def test_real_ggml_opens_the_file_and_reads_the_same_values(kokoro_stand_in, keys):
    path = model_file(kokoro_stand_in(*keys))
    ggml, context = ctypes.CDLL(next(Path(crispasr.__file__).parent.glob("*ggml-base*"))), ctypes.c_void_p()
    for function in (ggml.gguf_init_from_file, ggml.ggml_get_tensor, ggml.ggml_get_data):
        function.restype = ctypes.c_void_p
    file = ctypes.c_void_p(ggml.gguf_init_from_file(bytes(path), InitParameters(False, ctypes.pointer(context))))
    ours = GgufFile(path).tensors
    assert file
    assert ggml.gguf_get_n_tensors(file) == len(ours)
    widen = {"Q8_0": ggml.dequantize_row_q8_0, "BF16": ggml.ggml_bf16_to_fp32_row, "F16": ggml.ggml_fp16_to_fp32_row}
    for name, tensor in ours.items():
        content = ctypes.c_void_p(ggml.ggml_get_data(ctypes.c_void_p(ggml.ggml_get_tensor(context, name.encode()))))
        values = np.empty(tensor.shape, np.float32)
        if tensor.type.name == "F32":
            ctypes.memmove(values.ctypes, content, values.nbytes)
        else:
            widen[tensor.type.name](content, values.ctypes, ctypes.c_int64(values.size))
        np.testing.assert_array_equal(values, tensor.values())
    ggml.gguf_free(file)
    ggml.ggml_free(context)


def test_a_voice_file_is_named_after_its_voice(kokoro_stand_in):
    reader = gguf.GGUFReader(kokoro_stand_in("crispasr") / "voices" / "ef_random.gguf")
    assert reader.fields["kokoro_voice.name"].contents() == "ef_random"
    assert [(tensor.name, tensor.shape.tolist()) for tensor in reader.tensors] == [("voice.pack", [256, 1, 510])]


def test_languages_select_the_voices_the_dictionaries_and_the_licences(kokoro_stand_in):
    bundle = kokoro_stand_in()
    names = [Path(name).name for name in package(bundle).embedded]
    assert [name for name in names if name.endswith(("_dict", ".bin", ".dic"))] == [
        "en_dict",
        "es_dict",
        "af_random.bin",
        "ef_random.bin",
    ]
    assert "GPL" in Bundle.open(bundle).manifest.licences[1].terms
    assert "Apache License" in (bundle / "licenses" / "Apache-2.0.txt").read_text()


def test_espeak_reads_text_with_the_embedded_data_alone(kokoro_stand_in, tmp_path):
    for name, content in package(kokoro_stand_in()).embedded.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    program = (
        "import espeakng_loader, json, sys; espeakng_loader.get_data_path = lambda: sys.argv[1];"
        "from voxkiln.runtime.text.kokoro import front_end;"
        "print(json.dumps([front_end(language)(text) for language, text in json.loads(sys.argv[2])]))"
    )
    jobs = [(language, text) for language in ("es", "en-us") for text in sentences(language)]
    command = [sys.executable, "-c", program, tmp_path / "espeak-ng-data", json.dumps(jobs)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(result.stdout) == [front_end(language)(text) for language, text in jobs]
    assert result.stderr == ""


def test_the_model_spec_is_ours_unless_one_is_given(voxkiln, kokoro_stand_in, tmp_path):
    def spec(bundle):
        return json.loads(GgufFile(model_file(bundle)).get("audiocpp.model_spec.json", "string"))

    assert spec(kokoro_stand_in())["ui"]["builtin_voices"] == ["af_random", "ef_random"]
    assert Bundle.open(kokoro_stand_in()).manifest.details["model_spec"] == {"follows_audiocpp": AUDIOCPP_REVISION}
    given = tmp_path / "spec.json"
    given.write_text('{"family": "kokoro_tts", "schema_version": 7}', "utf-16")
    assert spec(kokoro_stand_in("audiocpp", f"model_spec={given}"))["schema_version"] == 7
    given.write_text('{"family": "other"}')
    keys = ["source=stand-in", "languages=en-us,es", "until=export", f"model_spec={given}", f"out={tmp_path}"]
    voxkiln("build", "kokoro", *keys).refused("spec.json", "kokoro_tts")
