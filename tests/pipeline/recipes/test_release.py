"""The `release.` keys, and the terms that follow a model's weights."""

import json
import shutil

import pytest
import yaml

from tests.support import build
from voxkiln.eval.report.provenance import front_matter
from voxkiln.runtime import load, verify
from voxkiln.runtime.bundle.history import History, Release, ReleaseKeys
from voxkiln.runtime.bundle.manifest import Bundle

EXPORT = ("sherpa_words=0", "fast=false", "until=export")


def terms(folder):
    bundle = Bundle.open(folder)
    return {e.covers: (e.terms, e.file and bundle.file(e.file).read_text()) for e in bundle.manifest.licences[1:]}


@pytest.mark.real
def test_a_re_export_keeps_the_name_the_terms_the_rounds_and_unused_fields(tiny_voice, tmp_path):
    bare = shutil.copytree(tiny_voice, tmp_path / "bare", ignore=shutil.ignore_patterns("manifest.json"))
    content = json.loads((bare / "model.onnx.json").read_text())
    content |= {"maintainer": "kiln", "language": content["language"] | {"name_english": "English"}}
    (tmp_path / "mine.json").write_text(json.dumps(content))
    (bare / "MODEL_CARD").write_text("Base.")
    keys = (f"source={bare / 'model.onnx'}", f"voice_json={tmp_path / 'mine.json'}", "release.license=mit")
    first = build("vits", tmp_path / "first", *keys, "release.name=kiln", *EXPORT)
    second = build("vits", tmp_path / "second", f"source={first}", "release.license=cc0-1.0", *EXPORT)
    (first / "manifest.json").unlink()
    third = build("vits", tmp_path / "third", f"source={first / 'en_US-kiln-x_low.onnx'}", *EXPORT)
    assert Bundle.open(third).manifest.release == Release(name="kiln", license="mit")
    assert terms(second) == {
        "this release": ("cc0-1.0", None),
        "model.onnx": ("the MODEL_CARD of model.onnx", "Base."),
        "kiln": ("mit", None),
    }
    written = json.loads((second / "en_US-kiln-x_low.onnx.json").read_text())
    assert (written["maintainer"], written["language"]["name_english"]) == ("kiln", "English")
    assert verify(second).verdict == "verified on cpu" and load(second / "en_US-kiln-x_low.onnx").speak("Hi.")


def test_without_a_name_the_files_keep_theirs(tiny_voice):
    manifest = Bundle.open(tiny_voice).manifest
    assert manifest.format_version == 1 and {"model.onnx", "model.onnx.json"} <= manifest.files.keys()
    assert [(each.base, each.steps) for each in manifest.rounds] == [(None, 3)]


@pytest.mark.real
def test_any_family_takes_a_release(voxkiln, tmp_path):
    (tmp_path / "terms.txt").write_text("Ours.")
    keys = ("source=stand-in", "languages=en-us", "format=crispasr", "until=export", "release.name=kiln")
    bundle = build("kokoro", tmp_path / "out", *keys, f"release.license_file={tmp_path / 'terms.txt'}")
    manifest = Bundle.open(bundle).manifest
    assert manifest.release.name == "kiln" and (bundle / manifest.licences[0].file).read_text() == "Ours."
    assert len(manifest.licences) > 1 and verify(bundle, ["cpu"]).verdict != "failed"
    assert voxkiln("reproduce", bundle).code == 0


def test_another_licence_drops_the_text_of_the_first():
    history = History(release=Release(license="mit", credit="us"), license_text="MIT")
    assert ReleaseKeys(name="x").over(history).license_text == "MIT"
    changed = ReleaseKeys(license="cc0-1.0").over(history)
    assert (changed.license_text, changed.release.credit) == (None, "us")


@pytest.mark.parametrize(
    ("licence", "fields"),
    [("Apache-2.0", {"license": "apache-2.0"}), ("Ours: v1\n#", {"license": "other", "license_name": "ours-v1"})],
)
def test_the_front_matter_has_only_what_the_hub_takes(tiny_voice, licence, fields):
    bundle = Bundle.open(tiny_voice)
    manifest = bundle.manifest.model_copy(update={"release": Release(license=licence, dataset="my own: tapes")})
    front = yaml.safe_load(front_matter(Bundle(tiny_voice, manifest), ["no"]).strip("-\n"))
    assert front == {"language": ["en", "no"], **fields, "pipeline_tag": "text-to-speech", "tags": ["voxkiln"]}


@pytest.mark.parametrize("key", ["release.name=../x", "release.name=a-b", "release.license_file=/nowhere"])
def test_a_bad_release_key_is_refused(voxkiln, tmp_path, key):
    voxkiln("build", "vits", f"out={tmp_path}", key).refused(key.partition("=")[0])
