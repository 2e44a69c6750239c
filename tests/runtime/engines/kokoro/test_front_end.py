"""Text to symbols, and long text to pieces."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.kokoro import LANGUAGES, sentences
from voxkiln.runtime.engines.kokoro.pieces import pieces
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.inventory import Inventory, ReadingSettings
from voxkiln.runtime.text.kokoro import front_end, kana, mandarin, plain_front_end
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.train.kokoro.config import VOCABULARY

# What misaki 0.9.4 gives. For English, this is what its fallback to eSpeak gives.
KNOWN = {
    "en-us": ("Hello world, a little button there.", "həlˈO wˈɜɹld, ə lˈɪTᵊl bˈʌtn ðˈɛɹ."),
    "en-gb": ("Hello world, a little button there.", "həlˈQ wˈɜːld, ə lˈɪtᵊl bˈʌtən ðˈAə."),
    "es": ("¿Hola, cómo estás hoy?", "¿ˈola, kˈomo estˈas ˈoɪ?"),
    "fr-fr": ("Bonjour tout le monde.", "bɔ̃ʒˈuʁ tulmˈɔ̃d."),
    "hi": ("नमस्ते दुनिया।", "nəmˈʌsteː dˈʊnɪjˌaː"),
    "it": ("Ciao, buona giornata.", "ʧˈao, bʊˈɔna ʤornˈata."),
    "ja": ("こんにちは、世界。", "koɲɲiʨiβa, sekai."),
    "pt-br": ("Olá, bom dia.", "olˈa, bˈoŋ ʤˈiæ."),
    "zh": ("你好，世界。", "ni↓xau↓, ʂɨ↘ʨje↘."),
}
AWKWARD = {
    "es": ["Dijo: «hola» (otra vez)... y se fue — sin más.", "Tengo 25 años; ¡es mucho!"],
    "fr-fr": ["Il a dit : « bonjour » au week-end du football."],
    "ja": [
        "彼は「おはよう」と言った。",
        "2024年に1500円で3個、11000円。",
        "東京（とうきょう）へ…行く！",
        "ｶﾞｯｺｳへ3〜5人で行こう",
    ],
    "zh": ["他说：“你好。”（真的）", "2024年有365天，涨了3.5%。", "《红楼梦》、嗯，哦，女儿略绿，云游。"],
}
MISAKI = """
import json, sys, types
from misaki import cutlet, espeak, zh
texts, syllables = json.load(sys.stdin)
def reader(language):
    if language.startswith("en"):
        english = espeak.EspeakFallback(british=language == "en-gb")
        return lambda text: english(types.SimpleNamespace(text=text))
    return {"ja": cutlet.Cutlet, "zh": zh.ZHG2P}.get(language, lambda: espeak.EspeakG2P(language))()
def sounds(syllable):
    try:
        return zh.ZHG2P.py2ipa(syllable).replace("\\u032f", "")
    except ValueError:
        return None
read = {language: [result[0] for result in map(reader(language), lines)] for language, lines in texts.items()}
json.dump([read, cutlet.HEPBURN, {syllable: sounds(syllable) for syllable in syllables}], sys.stdout)
"""


def split(text, language="en-us", limit=510, **settings):
    return list(pieces(text, front_end(language), Inventory(VOCABULARY, ipa=True), limit, ReadingSettings(**settings)))


def test_every_language_reads_as_misaki_does_from_many_threads_at_once():
    jobs = LANGUAGES * 10
    with ThreadPoolExecutor(6) as pool:
        read = list(pool.map(lambda language: plain_front_end(language)(KNOWN[language][0]), jobs))
    assert read == [KNOWN[language][1] for language in jobs]


@pytest.mark.real
def test_phonemes_and_tables_equal_misakis(peer_python, shared_data, tmp_path, monkeypatch):
    from pypinyin.pinyin_dict import pinyin_dict

    texts = {language: sentences(language) + AWKWARD.get(language, []) for language in LANGUAGES}
    for language in ("en-us", "ja"):
        texts[language] += (shared_data / "sentences" / f"{language[:2]}.txt").read_text("utf-8").splitlines()
    syllables = sorted({mandarin.pinyin(chr(code))[0] for code in pinyin_dict})
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    job = json.dumps([texts, syllables])
    result = subprocess.run(
        [peer_python("kokoro"), "-c", MISAKI], input=job, capture_output=True, text=True, check=True
    )
    expected, kana_table, pinyin_table = json.loads(result.stdout)
    for language, lines in texts.items():
        assert len(lines) >= 12
        assert list(map(plain_front_end(language), lines)) == expected[language]
    assert kana_table == kana.SOUNDS
    readable = {syllable: sounds for syllable, sounds in pinyin_table.items() if sounds}
    assert len(readable) > 1300
    assert {syllable: mandarin.syllable_sounds(syllable) for syllable in readable} == readable


@pytest.mark.parametrize(
    ("language", "written", "meant"),
    [
        ("en-us", "1,000", "1000"),
        ("en-us", "Dr. Smith", "Doctor Smith"),
        ("es", "cafe\u0301", "café"),
        ("ja", "1,000円", "1000円"),
        ("ja", "3.14", "さんてんいちよん"),
        ("zh", "１，1,000", "一，一千"),
    ],
)
def test_a_mark_inside_a_word_or_number_is_not_a_pause(language, written, meant):
    assert front_end(language)(written) == front_end(language)(meant)


@pytest.mark.parametrize(
    ("number", "reading"),
    [
        ("0", "ゼロ"),
        ("1300", "せんさんびゃく"),
        ("18611", "いちまんはっせんろっぴゃくじゅういち"),
        ("10000000", "いっせんまん"),
        ("200000005", "におくご"),
        ("2" * 17, "に" * 17),
    ],
)
def test_japanese_numbers(number, reading):
    assert kana.number_in_kana(number) == reading


@pytest.mark.parametrize(("language", "text"), [("ja", "これは hello です"), ("zh", "我说hello了")])
def test_latin_words_among_kanji_are_read_as_english(language, text):
    assert " həlˈO " in front_end(language)(text)


@pytest.mark.parametrize(
    ("language", "text", "word"),
    [("en-us", "One t\ue000o. And \ue000 again.", "t\\ue000o"), ("zh", "好 ж。好ж。", "ж")],
)
def test_what_cannot_be_spoken_is_refused_by_its_word_unless_the_user_skips_it(capsys, language, text, word):
    with pytest.raises(InputError, match="unknown_characters=skip") as refusal:
        split(text, language)
    assert word in str(refusal.value)
    assert len(split(text, language, unknown_characters="skip")) == 2
    assert capsys.readouterr().err.count("left out") == 1


@pytest.mark.parametrize(("language", "text"), [("ja", "猫😀です。犬😀。"), ("zh", "好😀。好😀。")])
def test_an_emoji_has_no_sound_to_lose(language, text):
    assert len(split(text, language)) == 2


@pytest.mark.parametrize("language", LANGUAGES)
def test_ordinary_text_is_spoken_without_a_warning(capsys, language):
    assert len(split(" ".join(sentences(language)), language)) == len(sentences(language))
    assert capsys.readouterr().err == ""


def test_text_without_words_gives_no_pieces():
    assert split("... ?") == []


def test_a_title_or_an_initial_does_not_end_a_sentence():
    text = "He met Dr. Lee and J. Smith, e.g. at work. So did I. Then he left."
    assert [piece.words for piece in split(text, normalise=False)] == [
        "He met Dr. Lee and J. Smith, e.g. at work.",
        "So did I.",
        "Then he left.",
    ]


@pytest.mark.parametrize(("language", "comma"), [("en-us", ", "), ("es", ", "), ("ja", "、"), ("zh", "，")])
def test_a_long_sentence_is_split_at_its_commas(language, comma):
    text = comma.join(sentence[:-1] for sentence in sentences(language) * 3)
    parts = split(text, language)
    assert len(parts) > 2
    assert max(len(piece.phonemes) for piece in parts) <= 510
    assert all(piece.words.endswith(comma.strip()) for piece in parts[:-1])
    assert "".join(piece.words for piece in parts).replace(" ", "") == text.replace(" ", "")


@given(
    st.lists(
        st.sampled_from(["cat", "777777777", "a" * 90, "Dr. Who", "so,", "end.", "x\n\ny"]), min_size=1, max_size=12
    )
)
def test_no_letter_or_digit_is_lost_and_no_piece_is_too_long(words):
    text = " ".join(words)
    parts = split(text, limit=40)
    assert all(0 < len(piece.phonemes) <= 40 for piece in parts)
    assert [c for piece in parts for c in piece.words if c.isalnum()] == [c for c in text if c.isalnum()]


@given(
    st.sampled_from(["en-us", "hi", "ja", "zh"]),
    st.text(max_size=20) | st.text("っんーゃゝゞ々ア猫嗯0.,（」 \x00", max_size=8),
)
def test_any_text_is_read_without_a_crash(language, text):
    assert split(f"{KNOWN[language][0]}{text}", language, unknown_characters="skip")


def test_a_long_text_is_read_only_as_far_as_it_is_spoken():
    read = []
    stream = pieces(
        "One more. " * 10_000,
        lambda text: read.append(text) or "wʌn",
        Inventory(VOCABULARY, ipa=True),
        510,
        ReadingSettings(),
    )
    next(stream)
    assert len(read) == 1


def test_a_japanese_number_stays_one_word_and_leaves_its_particle_alone():
    assert front_end("ja")(Normaliser("ja")("昼は30℃、20日に")) == "çiɾɯ βa saɲʥɨːdo, haʦɨka ɲi"
