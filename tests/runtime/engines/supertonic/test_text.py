import numpy as np
import pytest

from voxkiln.runtime.engines.supertonic.chat import clean_chat
from voxkiln.runtime.engines.supertonic.languages import choose_language
from voxkiln.runtime.engines.supertonic.text import normalise
from voxkiln.runtime.engines.supertonic.trimming import trim_quiet
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.traced import Traced


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("Hello", "Hello."),
        ("“Hi” — 1/2😀 !", '"Hi" - 1 2!'),
        ("a@b <laugh>", "a at b <laugh>."),
        ("가", "\u1100\u1161."),
    ],
)
def test_normalising(typed, read):
    assert normalise(typed) == read


@pytest.mark.parametrize(
    ("asked", "text", "language"),
    [
        (None, "오늘 meeting은 몇 시예요?", "ko"),
        (None, "今日はいい天気ですね。", "ja"),
        ("auto", "<laugh> Guten Morgen, wie geht es dir?", "de"),
        (None, "Сьогодні ввечері ми підемо до театру.", "uk"),
        (None, "ㅋㅋㅋ", "ko"),
        (None, "草", "ja"),
        (None, "The word for water is 물, as they told us at school.", "en"),
        (None, "123", "na"),
        ("pt-br", "Hello there", "pt"),
        ("kr", "Hello there", "ko"),
    ],
)
def test_choosing_a_language(asked, text, language):
    assert choose_language(asked, text) == language


def test_a_language_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="Unknown language 'zh'"):
        choose_language("zh-cn", "你好")


@pytest.mark.parametrize(
    ("language", "message", "spoken"),
    [
        ("ko", "ㅋㅋㅋㅋㅋ ㄹㅇ 웃기다ㅠㅠ", "크크크 리얼 웃기다"),
        ("ko", "<@123> ㅇㅋㄱㄱ GG요!!!! 3판", "오케이 고고 지지요! 3판"),
        ("ko", "**이거** 봐 https://example.com/a_b?c=1 ||범인||", "이거 봐 링크"),
        ("ja", "それなwww <:pog:99> ```x = 1``` すごいw", "それな コード すごい"),
        ("ja", "www.example.com と wow", "リンク と wow"),
        ("en", "> look <laugh> ok", "look <laugh> ok"),
    ],
)
def test_chat_clean_up(language, message, spoken):
    assert clean_chat(Traced.typed(message), language).text == spoken


def test_trimming_keeps_a_margin_around_the_sound():
    audio = np.full(10_000, 1e-4, np.float32)
    audio[5000:6000] = 0.5
    trimmed = trim_quiet(audio, 1000)
    assert len(trimmed) == 60 + 1000 + 100
    assert trimmed[0] == trimmed[-1] == 0 and (trimmed[60:1060] == 0.5).all()
    assert len(trim_quiet(np.zeros(5, np.float32), 1000)) == 5
