"""Worked examples: what a listener could not tell apart is no error, and what they could, is."""

import pytest

from voxkiln.eval.text.accuracy import character_errors, differences, pooled_rate, word_errors
from voxkiln.eval.text.normalisation import fold_kana, kana_reading, normalise


@pytest.mark.parametrize(
    ("language", "meant", "heard"),
    [
        ("en-us", "Dr. Lee paid $21 on the 3rd.", "doctor lee paid twenty-one dollars on the third"),
        ("en", "Meet at 3:30, or 4:05, or 5:00.", "meet at three thirty or four oh five or five o'clock"),
        ("en-gb", "The colour (it’s grey) faded.", "the color it's gray faded"),
        ("ko", "아버지가 방에 들어가신다.", "아버지가방에 들어 가신다"),
        ("ko", "사과 3개를 2,500원에 샀다", "사과 세 개를 이천오백 원에 샀다"),
        ("ko", "6월 10일 3시 30분", "유월 십일 세 시 삼십 분"),
        ("ko", "3개월 동안 20명, 1만 원, 50%", "삼 개월 동안 스무 명 만 원 오십 퍼센트"),
        ("ko", "\u1112\u1161\u11ab\u1100\u1173\u11af", "한글"),
        ("ja", "東京へ行きます。", "とうきょうへいきます"),
        ("ja", "30分待った", "三十分、待った！"),
        ("ja", "先生のケーキ", "センセーのけえき"),
        ("ja", "本を続ける", "ほんおつずける"),
        ("zh", "这里有两个人。", "這裡有2個人"),
        ("cmn", "二零二四年，百分之十五", "2024年15%"),
        ("es", "¿Tienes 21 años?", "tienes veintiuno años"),
        ("de", "1.000 Straßen, 21 Häuser", "eintausend Strassen einundzwanzig Häuser"),
        ("fr-fr", "Il a 3,5 euros", "il a trois virgule cinq euros"),
        ("hi", "मेरे पास २१ किताबें हैं।", "मेरे पास इक्कीस किताबें हैं"),
        ("mwl", "Yê 3.", "yê 3"),
        ("ar", "ذَهَبَ الوَلَدُ إِلَى المَدْرَسَةِ", "ذهب الولد إلى المدرسة"),
        ("he", "שָׁלוֹם עוֹלָם", "שלום עולם"),
        ("ru", "Моя\u0301 ма\u0301ма до\u0301ма", "моя мама дома"),
        ("ru", "Он ещё идёт", "Он еще идет"),
        ("ru", "Приду третьего мая с четырьмя", "Приду 3-го мая с 4"),
        ("tr", "İki kedi var", "2 kedi var"),
        ("tr", "Işık söndü", "ışık söndü"),
        ("hi", "वह ज़रूर यहाँ आएगा", "वह जरूर यहां आएगा"),
        ("fa", "يك كتاب", "یک کتاب"),
        ("de", "Herr Doktor kommt am dritten Mai", "Herr Dr. kommt am 3. Mai"),
        ("de", "Obst, z.B. Äpfel usw.", "Obst zum Beispiel Äpfel und so weiter"),
        ("es", "El Sr. Ruiz tiene 1 casa y 1 perro", "el señor Ruiz tiene una casa y un perro"),
        ("fr", "Madame Roux arrive le premier juin", "Mme Roux arrive le 1er juin"),
    ],
)
def test_the_same_speech_written_two_ways(language, meant, heard):
    assert normalise(meant, language)
    assert character_errors(meant, heard, language).edits == 0
    assert pooled_rate([word_errors(meant, heard, language)]) in (0, None)


@pytest.mark.parametrize(
    ("language", "meant", "heard", "edits", "length"),
    [
        ("ko", "밥을 먹었다", "밤을 먹었다", 1, 5),
        ("ko", "3개", "네 개", 1, 2),
        ("ja", "おばさん", "おばあさん", 1, 4),
        ("ja", "かき", "かぎ", 1, 2),
        ("zh", "你好世界", "你好", 2, 4),
        ("hi", "किला", "कला", 1, 4),
        ("hi", "पड़ा", "पडा", 1, 4),
        ("ru", "мой", "мои", 1, 3),
        ("tr", "Ilık", "ilik", 2, 4),
        ("ar", "كَتَبَ", "كذب", 1, 3),
        ("he", "שָׁלוֹם", "חלום", 1, 4),
        ("de", "am dritten", "am 4.", 5, 9),
        ("de", "Direktor", "Dr.", 6, 8),
    ],
)
def test_real_differences_are_counted(language, meant, heard, edits, length):
    errors = character_errors(meant, heard, language)
    assert (errors.edits, errors.length) == (edits, length)


def test_rates_are_pooled_and_some_languages_have_no_words():
    errors = [word_errors("cat", "", "en"), word_errors("the big red dog", "the big red dog barks", "en")]
    assert pooled_rate(errors) == 2 / 5
    assert word_errors("한 글", "한글", "ko") is None


def test_differences_align_the_words():
    pieces = differences("The cat sat down.", "the hat sat", "en")
    assert [(p.meant, p.heard) for p in pieces] == [("the", "the"), ("cat", "hat"), ("sat", "sat"), ("down", "")]


@pytest.mark.parametrize("language", ["ja", "ko", "de"])
def test_a_recogniser_stuck_in_a_loop_does_not_break_scoring(language):
    assert character_errors("1", "1" * 3000 + "あ" * 3000, language).edits > 1000


@pytest.mark.real
def test_kana_readings_match_the_ita_corpus(shared_data):
    import jiwer

    texts, readings = ((shared_data / "sentences" / f).read_text("utf-8").split() for f in ("ja.txt", "ja.kana.txt"))
    error = jiwer.cer([fold_kana(line) for line in readings], [fold_kana(kana_reading(line)) for line in texts])
    print(f"kana reading error {error:.2%}")
    assert len(texts) == 100 and error < 0.01
