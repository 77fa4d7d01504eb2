"""Users' text in LaTeX, such that it stays text and compiles with no further package."""

import unicodedata

_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "`": "{`}",  # After ! or ?, it would make a Spanish mark.
    "[": "{[}",  # At the start of a row, it and a star would belong to the command before.
    "*": "{*}",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
}
_MATHS = {character: character for character in "<>|"} | {
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": r"\times",
    "\N{PLUS-MINUS SIGN}": r"\pm",
    "\N{LESS-THAN OR EQUAL TO}": r"\leq",
    "\N{GREATER-THAN OR EQUAL TO}": r"\geq",
    "\N{ALMOST EQUAL TO}": r"\approx",
    "\N{INFINITY}": r"\infty",
    "\N{RIGHTWARDS ARROW}": r"\rightarrow",
    "\N{DEGREE SIGN}": r"{}^\circ",
}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
for _name in _GREEK.split():
    _case = "SMALL" if _name.islower() else "CAPITAL"
    _MATHS[unicodedata.lookup(f"GREEK {_case} LETTER {_name.upper().replace('LAMBDA', 'LAMDA')}")] = f"\\{_name}"
# Combining marks, and the letters without a base letter, that TeX's default fonts have.
_COMBINING = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENTS = dict(zip(_COMBINING, "`'^~=u.\"rHvc", strict=True))
_LETTERS = {"ß": "ss", "ø": "o", "Ø": "O", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ł": "l", "Ł": "L"}
_SPECIAL |= {letter: rf"\{name}{{}}" for letter, name in _LETTERS.items()}


def escaped(text: str) -> str:
    """Users' text as ASCII LaTeX that prints it. A character that TeX's default fonts lack prints as its code."""
    pieces: list[str] = []
    for character in unicodedata.normalize("NFKD", " ".join(text.split())):
        if character in _ACCENTS and pieces and pieces[-1].isalpha():
            pieces[-1] = f"\\{_ACCENTS[character]}{{{pieces[-1]}}}"
        elif character == "-" and pieces[-1:] in (["-"], ["{}-"]):  # Two would make a dash.
            pieces.append("{}-")
        elif character in _MATHS:
            pieces.append(f"${_MATHS[character]}$")
        else:
            is_plain = character.isascii() and character.isprintable()
            pieces.append(_SPECIAL.get(character, character if is_plain else f"{{[}}U+{ord(character):04X}]"))
    return "".join(pieces)


def as_wide(text: str) -> str:
    """ASCII text that takes at least the room of what `escaped(text)` prints."""
    wide = {character: "[U+DDDDD]" if "U+" in escaped(character) else "M" for character in text}
    return "".join(c if c.isascii() and c not in _MATHS else wide[c] for c in text)
