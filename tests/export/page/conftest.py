import pytest

from tests.support import build


@pytest.fixture(scope="session")
def lexicon(tmp_path_factory):
    (path := tmp_path_factory.mktemp("words") / "words.tsv").write_text(
        "zork\t/zˈɔːɡ/\nkiln\tkill\nIT\teye tee\n", "utf-8"
    )
    return f"lexicon={path}"


@pytest.fixture(scope="session")
def vits_page(tmp_path_factory, lexicon):
    keys = ("source=en_US-ljspeech-medium", "format=webgpu", "fast=false", "until=export", lexicon)
    return build("vits", tmp_path_factory.mktemp("page"), *keys)


@pytest.fixture(scope="session")
def kokoro_page(tmp_path_factory, lexicon):
    keys = ("source=stand-in", "format=webgpu", "until=export", lexicon)
    return build("kokoro", tmp_path_factory.mktemp("page"), *keys)
