"""Tables as booktabs LaTeX. They need booktabs, and shrink to the line's width if graphicx is loaded."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from orchestrator.aggregate.document import Row, Table, Value
from orchestrator.aggregate.output.layout import blocks, heading_groups, headings, is_numeric
from orchestrator.aggregate.output.text import one_line

LINES_PER_PAGE = 46
LONGEST_LINE = 60  # characters; longer cells wrap
_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: "{" + character + "}" for character in "[]*"},  # a row must not start with these
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "—": "---",
    "…": r"\dots{}",
    "’": "'",
    "†": r"$\dagger$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "÷": r"$\div$",
    "−": "$-$",
    "²": "$^2$",
    "µ": r"$\mu$",
    "→": r"$\rightarrow$",
    "↓": r"$\downarrow$",
    "‡": r"$\ddagger$",
    "λ": r"$\lambda$",
    "Δ": r"$\Delta$",
}
_GREEK = "αβγδεζηθικμνξπρστυφχψω"
_ACCENTS = set("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327")


@cache
def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character in _GREEK:
        return f"$\\{unicodedata.name(character).split()[-1].lower()}$"
    accents = set(unicodedata.normalize("NFD", character)[1:])
    accented = ord(character) < 0x180 and accents and accents <= _ACCENTS
    if character.isascii() or accented or character in "ßøØæÆœŒłŁı":
        return character
    # pdfLaTeX stops at a character that it has no font for; XeLaTeX and LuaLaTeX can be given one.
    return rf"\ifdefined\Umathcode {character}\else(U+{ord(character):04X})\fi{{}}"


def escape(text: str) -> str:
    return "".join(map(_character, one_line(text).replace("--", "-\0-"))).replace("\0", "{}")


def _cell(cell: Value | str) -> str:
    if isinstance(cell, str):
        return escape(cell)
    text = escape(re.sub(r"-(?=\d)", "−", cell.text))
    return " ".join(filter(None, [rf"\textbf{{{text}}}" if cell.bold else text, escape(cell.remark)]))


def _header(table: Table) -> list[str]:
    lines, spans, rules, start = [], [], [], 1
    for group, width in heading_groups(table):
        spans.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(group)}}}")
        rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" * bool(group))
        start += width
    if spans:
        lines = [" & ".join(spans) + r" \\", "".join(rules)]
    return [*lines, " & ".join(escape(column.title) for column in headings(table)) + r" \\"]


def _lines(page: Sequence[Sequence[Row]]) -> int:
    rules = len(page) // 2  # each takes about half a line
    return rules + sum(1 + max(len(str(c)) for c in row) // LONGEST_LINE for block in page for row in block)


def _pages(table: Table) -> list[list[Sequence[Row]]]:
    """A float cannot break across pages, so a long table becomes several, cut between blocks."""
    pages: list[list[Sequence[Row]]] = [[]]
    for block in blocks(table):
        size = max(1, LINES_PER_PAGE * len(block) // _lines([block]))
        for start in range(0, len(block), size):
            part = block[start : start + size]
            if pages[-1] and _lines([*pages[-1], part]) > LINES_PER_PAGE:
                pages.append([])
            pages[-1].append(part)
    return pages


def _alignment(table: Table, place: int) -> str:
    if is_numeric(table, place):
        return "r"
    return r"p{.6\linewidth}" if any(len(str(row[place])) > LONGEST_LINE for row in table.rows) else "l"


def table_latex(table: Table, label: str) -> str:
    alignment = "".join(_alignment(table, place) for place in range(len(table.columns)))
    note = [
        r"\dimen8=\ifdim\wd8>\linewidth\linewidth\else\ifdim\wd8<.6\linewidth.6\linewidth\else\wd8\fi\fi",
        rf"\par\smallskip\parbox{{\dimen8}}{{\scriptsize {escape(table.note)}}}",
    ]
    floats: list[str] = []
    for page in _pages(table):
        body = []
        for block in page:
            body += [r"\midrule", *(" & ".join(map(_cell, row)) + r" \\" for row in block)]
        caption = rf"\caption{{{escape(table.title)}}}\label{{tab:{label}}}"
        if floats:
            caption = rf"\addtocounter{{table}}{{-1}}\caption[]{{{escape(table.title)} (continued)}}"
        lines = [
            r"\begin{table}[htbp]",
            r"\centering",
            caption,
            r"\medskip\footnotesize\setlength{\tabcolsep}{4pt}\providecommand{\resizebox}[3]{#3}",
            rf"\sbox8{{\begin{{tabular}}{{{alignment}}}",
            *[r"\toprule", *_header(table), *body, r"\bottomrule"],
            r"\end{tabular}}",
            r"\ifdim\wd8>\linewidth\resizebox{\linewidth}{!}{\usebox8}\else\usebox8\fi",
            *note * bool(table.note),
            r"\end{table}",
        ]
        floats.append("\n".join(lines) + "\n")
    return "\\clearpage\n".join(floats)


def document_latex(paths: Sequence[str]) -> str:
    """A document that shows every table."""
    packages = [r"\usepackage[margin=2cm]{geometry}", r"\usepackage{booktabs,graphicx}"]
    inputs = [rf"\input{{{path}}}\clearpage" for path in paths] or ["No results yet."]
    return "\n".join(
        [r"\documentclass{article}", *packages, r"\begin{document}", *inputs, "\\end{document}\n"]
    )
