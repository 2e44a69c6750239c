import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support import ROOT, damaged_copy, unavailable
from tests.support import omnivoice as omnivoice_support
from tests.support.kokoro import change_tensor
from tests.support.supertonic import change_graph, scale_weight
from voxkiln.pipeline.reproducing.differences import first_difference, worst_array
from voxkiln.pipeline.reproducing.rebuild import Rebuild
from voxkiln.runtime.bundle.calibration import write_calibration
from voxkiln.runtime.bundle.manifest import Bundle


def result_of(outcome):
    result = json.loads(outcome.out)
    return result, {check["name"]: check for check in result["checks"]}


def test_a_trained_voice_is_exported_again_and_never_retrained(voxkiln, tiny_voice):
    outcome = voxkiln("reproduce", tiny_voice.parent, "--json")
    result, checks = result_of(outcome)
    assert (outcome.code, result["verdict"], checks["model.onnx"]["reason"]) == (0, "reproduced", "the same bytes")
    assert "export:" in outcome.err and "train:" not in outcome.err and "unchanged" not in outcome.err


def test_a_local_source_is_asked_for_and_checked_by_hash(voxkiln, tiny_voice, tmp_path):
    copy = shutil.copytree(tiny_voice, tmp_path / "copy")
    voxkiln("reproduce", copy).refused("source=PATH", "last.ckpt")
    voxkiln("reproduce", copy, "source=nowhere").refused("nowhere", "does not exist")
    voxkiln("reproduce", copy, "format=onnx").refused("format", "source")
    (tmp_path / "last.ckpt").write_text("another")
    outcome = voxkiln("reproduce", copy, f"source={tmp_path / 'last.ckpt'}")
    outcome.refused(Bundle.open(copy).manifest.source["sha256"])
    assert "export:" not in outcome.err


def test_a_difference_is_named_with_its_tensor_and_the_libraries(voxkiln, kokoro_stand_in, tmp_path):
    def damage(copy):
        change_tensor("bert_encoder.bias", lambda values: values + 1)(copy)
        for probe, factor in zip(sorted(copy.glob("probes/*/*.npz")), (1.00001, 1.01), strict=False):
            arrays = dict(np.load(probe))
            np.savez(probe, **arrays | {"out.waveform": arrays["out.waveform"] * np.float32(factor)})
        (copy / "extra.txt").write_text("more")

    damaged = Bundle.open(damaged_copy(kokoro_stand_in(), tmp_path, damage))
    damaged.amend(versions=damaged.manifest.versions | {"gguf": "0.1"})
    (damaged.folder / "graph.onnx").write_text("not in the manifest either")
    outcome = voxkiln("reproduce", damaged.folder, "--json")
    result, checks = result_of(outcome)
    near, far = [name for name in checks if name.startswith("probes/")][:2]
    faults = {name: check["reason"] for name, check in checks.items() if check["status"] == "failed"}
    assert outcome.code == 1 and faults.keys() == {"kokoro-q8_0.gguf", "extra.txt", "graph.onnx", far}
    assert "bert_encoder.bias" in faults["kokoro-q8_0.gguf"] and "out.waveform" in faults[far]
    assert "its own manifest" in faults["graph.onnx"] and 60 < checks[near]["value"] < 120
    assert list(result["versions"]) == ["gguf"] and result["versions"]["gguf"]["then"] == "0.1"


def test_the_place_of_a_difference_in_each_format(supertonic_source, tmp_path):
    graph = supertonic_source / "onnx" / "vocoder.onnx"
    nodes, copy = onnx.load(graph).graph.node, shutil.copyfile(graph, tmp_path / "vocoder.onnx")
    change_graph(copy, scale_weight(lambda _: 2))
    assert first_difference(copy, graph) == f"tensor {[node for node in nodes if node.op_type == 'Conv'][-1].input[1]}"
    change_graph(copy, lambda model: setattr(model.graph.node[3], "doc_string", "other"))
    assert first_difference(copy, graph).startswith(f"node 3, the {nodes[3].op_type}")

    data = next(omnivoice_support.bundle().glob("*decoder*_data*"))
    graph = next(omnivoice_support.bundle().glob("*decoder*.onnx"))
    tensor = [each for each in onnx.load(graph, load_external_data=False).graph.initializer if each.external_data][2]
    content = bytearray(data.read_bytes())
    content[next(int(entry.value) for entry in tensor.external_data if entry.key == "offset")] ^= 1
    (tmp_path / data.name).write_bytes(content)
    assert first_difference(tmp_path / data.name, data) == f"tensor {tensor.name}"

    for name, level in (("a", 1), ("b", 1.001)):
        write_calibration(tmp_path, name, [{"x": np.ones(4)}, {"x": np.full(4, level, float)}])
    assert worst_array(*sorted(tmp_path.glob("calibration/*/x.tar"))) == (pytest.approx(60), "0001.npy")


def test_a_manifest_pins_its_revision_and_cannot_name_code_to_run(supertonic_adopted, monkeypatch):
    monkeypatch.setenv("VOXKILN_PULSAR2", "echo")
    bundle = Bundle.open(supertonic_adopted)
    hostile = {"_target_": "builtins.print", "pulsar2": "echo", "experiment": "/etc/passwd", "eval.whisper": "/etc"}
    bundle.manifest.recipe["keys"] |= {"source": "ann/model", "revision": "main", **hostile}
    bundle.manifest.source |= {"repo": "ann/model", "revision": "c" * 40}
    recipe = Rebuild(bundle).plan({})
    assert [stage.name for stage in recipe.stages] == ["fetch", "convert", "float", "compile", "export"]
    assert recipe.stages[3].options.pulsar2 is None
    assert recipe.stages[0].options.revision == "c" * 40
    assert recipe.stages[1].options.buckets == ((40, 40), (80, 64))


@pytest.mark.real
@pytest.mark.parametrize(
    "family",
    ["vits", "kokoro", pytest.param("mixed precision", marks=pytest.mark.acceptance), "supertonic", "omnivoice"],
)
def test_another_process_folder_hash_seed_and_thread_count_give_the_same_bytes(family, request, tmp_path):
    bundle, source = {
        "vits": lambda: (request.getfixturevalue("tiny_voice"), None),
        "kokoro": lambda: (request.getfixturevalue("kokoro_stand_in")(), None),
        "mixed precision": lambda: (request.getfixturevalue("kokoro_stand_in")("onnx", "precision=auto"), None),
        "supertonic": lambda: map(request.getfixturevalue, ("supertonic_adopted", "supertonic_source")),
        "omnivoice": lambda: (omnivoice_support.bundle(), omnivoice_support.checkpoint()),
    }[family]()
    # This process has a random hash seed, and a thread for each core unless it was told otherwise.
    threads = "2" if os.environ.get("VOXKILN_THREADS") == "1" else "1"
    changed = {"PYTHONHASHSEED": "7", "VOXKILN_THREADS": threads, "OMP_NUM_THREADS": threads}
    words = [f"source={shutil.copytree(source, tmp_path / 'moved')}"] if source else []
    done = subprocess.run(
        [sys.executable, "-m", "voxkiln.pipeline.cli", "reproduce", bundle, *words, "--json"],
        env=os.environ | changed | {"VOXKILN_CACHE": str(tmp_path / "cache")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for check in json.loads(done.stdout)["checks"]:
        if not check["name"].startswith(("probes/", "calibration/")):
            exempt = check["name"].endswith(".axmodel")
            assert check["reason"] == ("compiled files are exempt" if exempt else "the same bytes"), check


@pytest.mark.real
def test_the_workflow_and_the_documented_one_pass_actionlint(tmp_path):
    actionlint = shutil.which("actionlint") or unavailable("source .ci/setup/actionlint.sh")
    (tmp_path / "voice.yml").write_text((ROOT / "docs" / "ci.md").read_text().split("```")[1].removeprefix("yaml"))
    subprocess.run([actionlint, *(ROOT / ".github" / "workflows").glob("*.yml"), tmp_path / "voice.yml"], check=True)
