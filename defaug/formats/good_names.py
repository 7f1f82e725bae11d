"""Whether a class is named like defect-free parts."""

import re
import unicodedata
from functools import cache

_FLAW = "(defect|fault|flaw|damage|anomal|error)(s|d|y|ive|ies|ous)?"
_GOOD = re.compile(
    "good|ok|okay|normal|nominal|sound|intact|pass|passed|free|healthy|accept(ed|able)?|conforming"
    f"|(no|non|not|un|without|zero){_FLAW}|{_FLAW}(free|less)"
    "|io|gut|gutteile?|inordnung|fehlerfrei|bon|bonne|conforme|bueno|buena|buono"
    "|良品?|合格品?|正常品?|ok品|无缺陷|양품|정상"
)
# Words that say what was photographed or how it is kept, and nothing about its state.
_NEUTRAL = re.compile(
    "(part|piece|item|unit|product|sample|specimen|image|img|photo|picture|frame|case|file)s?"
    "|(weld|casting|board|tile|gear|screw|bottle|surface|joint)s?|pcb|teile?"
    "|dir|folder|class|data|set|all|train|test|val|front|back|top|bottom|side|left|right|cam"
)
_NEGATIONS = {"n", "no", "ng", "un", "ab", "nc", "ko"}


@cache
def is_good_name(name: str) -> bool:
    """The whole name must say so: `Part_OK` does, and `root_pass_crack` does not."""
    words = [word for word in words_of(name) if not (word.isdigit() or _NEUTRAL.fullmatch(word))]
    has_code = bool(words) and re.fullmatch("[a-z]{1,2}", words[0]) and words[0] not in _NEGATIONS
    return any(_GOOD.fullmatch("".join(words[start:])) for start in range(2 if has_code else 1))


def words_of(name: str) -> list[str]:
    """Lower-case words and numbers, also out of camel case."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())
