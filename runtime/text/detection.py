"""Which language a text is in, for the models that are not told."""

import re
from functools import cache
from typing import Any

# A word or two rarely reaches this confidence, and giving no language does less harm than giving a wrong one.
_LEAST_CONFIDENCE = 0.6
_CHARACTERS_READ = 2000
# These scripts decide the language even for texts such as "ㅋㅋ", which the statistical model does not know.
_HANGUL = re.compile("[\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3]")
_KANA, _KANA_OR_HAN = re.compile("[\u3041-\u30ff]"), re.compile("[\u3041-\u30ff\u4e00-\u9fff]")
_LEAST_SHARE_OF_LETTERS = 0.25
_TAG = re.compile(r"<[a-z]{2,15}>|\[[a-z-]{2,25}\]")


def detect_language(text: str, among: tuple[str, ...]) -> str | None:
    sample = _TAG.sub(" ", text[:_CHARACTERS_READ])
    han = "zh" if "zh" in among and not _KANA.search(sample) else "ja"
    count, by_script = max((len(_HANGUL.findall(sample)), "ko"), (len(_KANA_OR_HAN.findall(sample)), han))
    if count > _LEAST_SHARE_OF_LETTERS * sum(map(str.isalpha, sample)):
        return by_script
    language, confidence = _identifier(among).classify(sample)
    return str(language) if confidence >= _LEAST_CONFIDENCE else None


@cache
def _identifier(among: tuple[str, ...]) -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([code for code in among if code in identifier.nb_classes])
    return identifier
