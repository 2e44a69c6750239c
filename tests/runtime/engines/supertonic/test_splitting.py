import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxkiln.export.supertonic.source import Source
from voxkiln.runtime.engines.supertonic.layout import Bucket, smallest_bucket
from voxkiln.runtime.engines.supertonic.splitting import ends_sentence, split_text

FRAGMENTS = [
    *("the ", "extraordinarily ", "x" * 70, "Dr. ", "3.14", "<laugh>", "café ", "😀", "e.g., ", "@", "I", "—"),
    *("비가 ", "오는데 ", "닭볶음탕", "私は", "学校に", "コーヒー", "いきます"),
    *(". ", "!", "。", "、", ", ", " ", "\n", "\n\n"),
]  # fmt: skip
texts = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=60).map("".join)
buckets = st.lists(st.builds(Bucket, st.integers(32, 200), st.integers(32, 200)), min_size=1, max_size=3)


@pytest.fixture(scope="module")
def source(supertonic_source):
    return Source(supertonic_source)


def by_length(limit):
    return lambda text: len(text.strip()) / limit


@given(texts, buckets, st.sampled_from([0.7, 1.0, 2.0]))
def test_no_text_is_lost_and_every_piece_fits_a_bucket(source, text, sizes, speed):
    host, style = source.host, source.style("F1")
    pieces = list(split_text(text, host.load(sizes, "ko", style, speed)))
    assert "".join(pieces) == text
    for piece in pieces:
        ids = host.indexer.ids(piece, "ko")
        frames = math.ceil(host.samples(ids, style, speed) / 3072)
        assert any(len(ids) <= bucket.tokens and frames <= bucket.frames for bucket in sizes)


@given(st.text(max_size=200), st.integers(1, 40))
def test_that_holds_for_any_text_and_for_durations_that_do_not_add_up(text, limit):
    def load(piece):
        return (len(piece) + sum(map(ord, piece)) % 7) / limit

    pieces = list(split_text(text, load))
    assert "".join(pieces) == text
    assert all(load(piece) <= 1 or len(piece) == 1 for piece in pieces)


@pytest.mark.parametrize(
    ("limit", "pieces"),
    [
        (30, ["One. Two, and three. ", "Four, five, and six."]),
        (22, ["It rained all day, ", "so we stayed at home."]),
        (24, ["Go on. ", "Ask Dr. Lee about it."]),
        (30, ["Title\n\n", "Text."]),
        (24, ["aa bb cc dd ee ", "ff gg hh ii jj"]),
        (20, ["어제는 비가 왔는데 ", "오늘 아침 날씨 정말 아주 맑다"]),
        (11, ["私は新しい本を", "図書館でかりる"]),
        (10, ["aaaaaaaa", "<laugh>", "bbbbbbbb"]),
    ],
)
def test_cuts_fall_at_the_most_natural_place(limit, pieces):
    assert list(split_text("".join(pieces), by_length(limit))) == pieces


@pytest.mark.parametrize("unit", ["word ", "Yes. ", "x", "a, "])
def test_the_text_measured_grows_about_as_the_input_does(unit):
    def measured(count):
        seen = []
        list(split_text(unit * count, lambda text: seen.append(len(text)) or len(text) / 90))
        return sum(seen)

    assert measured(8000) < 12 * measured(1000)


def test_the_smallest_bucket_has_to_fit_both_lengths():
    sizes = [Bucket(192, 192), Bucket(96, 96), Bucket(160, 96)]
    chosen = [smallest_bucket(sizes, *need) for need in ((96, 96), (97, 20), (20, 97), (193, 20))]
    assert chosen == [(96, 96), (160, 96), (192, 192), None]


def test_a_sentence_end_is_told_from_a_clause_end():
    assert all(map(ends_sentence, ['He said "no." ', "はい。", "Why?", "Title\n\n"]))
    assert not any(map(ends_sentence, ["Yes. Well, ", "and so "]))
