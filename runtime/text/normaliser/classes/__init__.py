"""One module for each class of span. Each has its rules' patterns, and the functions that put a match into words.

The web page is given the patterns, and has a function of the same name for each verbaliser, in `verbalisers.js`.
"""

from voxkiln.runtime.text.normaliser.classes import (
    abbreviations,
    codes,
    dates,
    fractions,
    measures,
    money,
    numbers,
    ordinals,
    signs,
    times,
    typography,
)

# Where two rules match exactly the same text, the class with the narrower patterns comes first.
_CLASSES = (dates, codes, times, ordinals, money, measures, fractions, abbreviations, typography, numbers, signs)
RULES = tuple(rule for module in _CLASSES for rule in module.RULES)
