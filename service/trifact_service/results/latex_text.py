"""Any text as LaTeX that pdflatex sets with no package, and a bound on the width that it takes."""

import re
import unicodedata
from functools import lru_cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

# pylatexenc also knows commands that need a package. These need none.
_TEXT_COMMANDS = frozenset(
    r"""
    ` ' ^ " ~ = . u v H c r d b i j l L o O aa AA ae AE oe OE ss # $ % & _ { }
    textbackslash textasciitilde textasciicircum textendash textemdash
    textquoteleft textquoteright textquotedblleft textquotedblright textellipsis ldots
    textexclamdown textquestiondown textsection textdegree textdagger texteuro textsterling
    """.split()  # noqa: SIM905
)
_MATH_COMMANDS = frozenset(
    """
    ensuremath mathcal not
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi
    varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    leq geq neq ll gg approx sim simeq equiv propto in notin subset subseteq supset supseteq cup cap
    pm mp cdot circ otimes oplus infty partial nabla ell sum prod int forall exists perp parallel
    langle rangle leftarrow rightarrow leftrightarrow Rightarrow Leftrightarrow
    """.split()  # noqa: SIM905
)
_T1_COMMANDS = {"k", "dh", "DH", "dj", "DJ", "ng", "NG", "th", "TH"}
_COMMAND = re.compile(r"\\([A-Za-z]+|.)")


def _settable(latex: str) -> str | None:
    commands = set(_COMMAND.findall(latex))
    if commands and commands <= _T1_COMMANDS:
        return rf"{{\fontencoding{{T1}}\selectfont{latex}}}"
    if commands <= (_MATH_COMMANDS if latex.startswith(r"\ensuremath") else _TEXT_COMMANDS):
        return f"{{{latex}}}" if commands and latex[-1].isalpha() else latex
    return None


_LETTERS = {
    chr(code): settable
    for code, latex in get_builtin_uni2latex_dict().items()
    if (settable := _settable(latex))
} | {
    # LaTeX's default font has other glyphs in these places, or joins them to their neighbours.
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": "$|$", '"': r"\texttt{\char34}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}", "-": "-{}", "`": "{`}", "–": "--{}"},
    **{"×": r"$\times$", "±": r"$\pm$", "·": r"$\cdot$", "√": r"$\surd$", "†": r"$^\dagger$"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_RAISED, _LOWERED = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹ⁿᵀ", "₊₋₀₁₂₃₄₅₆₇₈₉"
# A power of ten, a few raised or lowered signs, or one letter with its accents.
_UNIT = re.compile(
    rf"(?P<power>(?:\d(?:\.\d{{1,17}})?×)?10[{_RAISED}]{{1,4}})"
    rf"|[{_RAISED}]{{1,4}}|[{_LOWERED}]{{1,4}}|.[\u0300-\u036f]{{0,3}}",
    re.ASCII,
)
# In ems. Any other sign is taken to be as wide as a W.
_WIDTHS = {
    0.28: ".,:;il",
    0.4: " ()fjrst",
    0.5: "0123456789acegoz",
    0.56: "bdhknpquvxy",
    0.84: "mw%+=",
}
_LONG_WORD, _LONGEST_WORD = 10, 22


def to_latex(text: str) -> str:
    r"""A letter that pdflatex lacks is written as its code point. A long word may break.

    >>> print(to_latex("Δ ≤ 2×10⁻⁵ in 行"))
    \ensuremath{\Delta} \ensuremath{\leq} $2\times10^{-5}$ in {[}U+884C{]}
    """
    pieces, word = [], 0.0
    for latex, width in _units(text):
        word = 0 if latex == " " else word + width
        if word > (_LONG_WORD if latex in ("+", "/", "{*}", "-{}") else _LONGEST_WORD):
            pieces.append(r"\allowbreak{}")
            word = width
        pieces.append(latex)
    return "".join(pieces)


def width_of(text: str) -> float:
    """In ems of Computer Modern, erring on the wide side."""
    return sum(width for _, width in _units(text))


def _units(text: str) -> list[tuple[str, float]]:
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    return [_unit(found[0], bool(found["power"])) for found in _UNIT.finditer(spaced)]


@lru_cache(4096)
def _unit(unit: str, is_power: bool) -> tuple[str, float]:
    plain = unicodedata.normalize("NFKD", unit).replace("−", "-")
    if is_power or set(unit) <= set(_RAISED) or set(unit) <= set(_LOWERED):
        base = unit.rstrip(_RAISED + _LOWERED)
        script = ("_" if unit[-1] in _LOWERED else "^") + f"{{{plain[len(base) :]}}}"
        formula = base.replace("×", r"\times") + script
        return f"${formula}$", 0.5 * len(base) + 0.3 * ("×" in base) + 0.7 * (len(unit) - len(base))
    if unit in _LETTERS:
        latex = _LETTERS[unit]
        letters = len(plain) if "\\" in latex else len(latex)
        return latex, 0.5 if unit in "_-–†*" else 1.4 * letters
    if len(unit) == 1 and " " <= unit <= "~":
        return unit, next((width for width, signs in _WIDTHS.items() if unit in signs), 1.1)
    letter, marks = plain[0], plain[1:]
    if marks and letter.isascii() and letter.isalpha() and set(marks) <= _ACCENTS.keys():
        for mark in marks:
            letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
        return letter, 1.4
    if len(unit) == len(plain) == 1 and plain != unit:  # a variant of a letter, such as ℝ
        return _unit(plain, False)
    if len(unit) > 1:
        parts = [_unit(sign, False) for sign in unit]
        return "".join(latex for latex, _ in parts), sum(width for _, width in parts)
    return f"{{[}}U+{ord(unit):04X}{{]}}", 6.5
