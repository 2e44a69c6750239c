"""What phoonnx writes out before it trains: numbers, titles and English contractions.

phoonnx also writes out dates, times and units. This module leaves those to eSpeak.
"""

import re
import string
from contextlib import suppress

from voxkiln.runtime.text.language_codes import without_region

_DECIMAL_COMMA = ("de", "es", "fr", "pt")
# For each language, abbreviation=words.
_TITLES = {
    "ca": "Dr.=Doctor,Sr.=Senyor,Sra.=Senyora,Prof.=Professor",
    "de": "Dr.=Doktor,Prof.=Professor",
    "en": "Dr.=Doctor,Mr.=Mister,Prof.=Professor",
    "es": "Dr.=Doctor,Sr.=Señor,Sra.=Señora,Prof.=Profesor,D.=Don,Dña.=Doña",
    "fr": "Dr.=Docteur,M.=Monsieur,Mme=Madame,Mlle=Mademoiselle,Prof.=Professeur,Pr.=Professeur",
    "gl": "Dr.=Doutor,Sr.=Señor,Sra.=Señora,Prof.=Profesor,Srta.=Señorita",
    "it": "Dr.=Dottore,Sig.=Signore,Sig.ra=Signora,Prof.=Professore,Dott.ssa=Dottoressa,Sig.na=Signorina",
    "nl": "Dr.=Dokter,Dhr.=De Heer,Mevr.=Mevrouw,Prof.=Professor,Ing.=Ingenieur",
    "pt": "Dr.=Doutor,Sr.=Senhor,Sra.=Senhora,Prof.=Professor,Eng.=Engenheiro,D.=Dom,Dª=Dona",
}
_IRREGULAR = (
    "ain't=is not,can't=can not,won't=will not,shan't=shall not,let's=let us,how'd=how did,what'd=what did,"
    "when'd=when did,where'd=where did,why'd=why did,gonna=going to,gotta=got to,wanna=want to,kinda=kind of,"
    "gimme=give me,ma'am=madam,y'all=you all,'tis=it is,'twas=it was,'cause=because"
)
_ENDINGS = {"n't": "not", "'m": "am", "'s": "is", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
# As in phoonnx, a contraction is not expanded if it is capitalised or followed by punctuation.
_CONTRACTION = re.compile(
    "(I|you|he|she|it|we|they|that|this|there|here|what|who|how|when|where|why|some(?:one|body|thing)|everyone"
    "|is|are|was|were|do|does|did|has|have|had|could|should|would|might|must|need|ought)"
    f"({'|'.join(_ENDINGS)})"
)


def written_out(text: str, language: str) -> str:
    base_code = without_region(language)
    entries = ",".join(filter(None, (_TITLES.get(base_code), _IRREGULAR if base_code == "en" else None)))
    table = dict(entry.split("=") for entry in entries.split(",") if entry)

    def spelt(word: str) -> str:
        if word in table:
            return table[word]
        if base_code == "en" and (parts := _CONTRACTION.fullmatch(word)):
            return f"{parts[1]} {_ENDINGS[parts[2]]}"
        digits = word.rstrip(string.punctuation)
        return _number(digits, language) + word[len(digits) :]

    apart = re.sub(r"(?<=[^\W\d])[-–—](?=\d)", " ", text.replace("’", "'"))
    return " ".join(map(spelt, apart.split()))


def _number(word: str, language: str) -> str:
    """The number in words, or `word` unchanged if it is not a number."""
    point, comma = ",." if without_region(language) in _DECIMAL_COMMA else ".,"
    if not re.fullmatch(rf"-?\d{{1,15}}(?:[{comma}]\d{{1,15}})?(?:[{point}]\d{{1,15}})?", word):
        return word
    from ovos_number_parser import pronounce_number

    plain = word.replace(comma, "").replace(point, ".")
    with suppress(NotImplementedError, ValueError, LookupError, ArithmeticError):
        return str(pronounce_number(float(plain) if "." in plain else int(plain), lang=language))
    return word
