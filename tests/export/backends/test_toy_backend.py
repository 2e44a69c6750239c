"""A back end that no family has heard of builds, verifies and speaks each of them from the command line."""

import pytest
import soundfile

from tests.support import damaged_copy
from voxkiln.runtime.bundle.manifest import Bundle


@pytest.mark.parametrize("family", ["vits", "kokoro", "toy"])
def test_it_builds_verifies_and_speaks(build_with_toys, voxkiln, request, tmp_path, family):
    keys = {
        "vits": lambda: [f"source={request.getfixturevalue('tiny_voice')}", "fast=false"],
        "kokoro": lambda: ["source=stand-in", "languages=en-us"],
        "toy": list,
    }[family]()
    built = build_with_toys(family, *keys, "format=toychip", "chip_compression=2", "speed=1.1", "release.name=Ann")
    assert built.code == 0, built.err
    bundle = Bundle.open(tmp_path / "out")
    assert (bundle.manifest.format, bundle.manifest.release.name, bundle.manifest.speed) == ("toychip", "Ann", 1.1)
    assert bundle.manifest.recipe["keys"]["chip_compression"] == 2

    verified = voxkiln("verify", bundle.folder)
    assert verified.code == 0 and "verified on toychip" in verified.out, verified.out
    assert voxkiln("say", bundle.folder, "Hello there.", "--target", "toychip", "-o", tmp_path / "a.wav").code == 0
    assert soundfile.read(tmp_path / "a.wav")[0].std() > 0

    lacking = damaged_copy(bundle.folder, tmp_path, lambda copy: next(copy.glob("*.chip")).unlink())
    assert voxkiln("verify", lacking).code == 1


def test_its_keys_and_precisions_are_checked(build_with_toys):
    build_with_toys("toy", "format=toychip", "chip_compression=10").refused("chip_compression=10")
    build_with_toys("toy", "format=toychip", "precision=fp16").refused("does not come in precision=fp16", "Use fp32")
    build_with_toys("toy", "format=toychip", "require=[webgpu]").refused("Use cpu or toychip")


def test_a_bad_lexicon_is_refused_before_the_back_end_works(build_with_toys, tmp_path):
    (tmp_path / "words.tsv").write_text("kiln\t[[kɪln]]\n")
    outcome = build_with_toys("toy", "format=toychip", f"lexicon={tmp_path / 'words.tsv'}")
    outcome.refused("words.tsv, line 1")
    assert "convert:" not in outcome.err
