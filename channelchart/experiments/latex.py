"""Results as booktabs tables that fit an IEEE column or page."""

from collections.abc import Iterator, Mapping, Sequence

from channelchart.experiments.latex_text import as_wide, escaped
from channelchart.experiments.protocol import MARK
from channelchart.experiments.standings import Standings, leaders_note, shared_notes
from channelchart.experiments.text import TIMES, about, check_scores

DEFAULT_SCORES = ("TW", "CT", "KS", "mean_m", "track_mean_m", "horizontal_mean_m", *TIMES)
COLUMN_PT, PAGE_PT = 252, 516
MAX_LINES = 55  # What a page holds besides a caption and the notes.
_FONT_PT, _GAP_PT = 8, 6


def latex_tables(
    tables: Sequence[Standings],
    scores: Sequence[str] = DEFAULT_SCORES,
    titles: Mapping[str, str] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """A row for each dataset and method and a column for each score; several tables if one page cannot hold that.

    `titles` replace labels, and `notes` follow those of the protocol.
    """
    check_scores(scores)
    titles, lines = titles or {}, [r"% Needs \usepackage{booktabs}."]
    shown = [score for score in dict.fromkeys(scores) if any(table.named(score) in table.scores for table in tables)]
    for page in _pages(tables):
        for columns, width_pt in _column_groups(page, shown, titles):
            lines += _float(page, columns, titles, notes, "table" if width_pt <= COLUMN_PT else "table*")
    return "\n".join([*lines, ""])


def _pages(tables: Sequence[Standings]) -> Iterator[list[Standings]]:
    page: list[Standings] = []
    for table in tables:
        if page and sum(len(held.results) + 2 for held in [*page, table]) > MAX_LINES:
            yield page
            page = []
        page.append(table)
    if page:
        yield page


def _column_groups(
    tables: Sequence[Standings], scores: Sequence[str], titles: Mapping[str, str]
) -> Iterator[tuple[list[str], float]]:
    """As many scores at a time as fit a page, with the width that they take."""
    rows = [(table, label) for table in tables for label in table.results]
    first_pt = _width_pt([titles.get(label, label) + MARK + table.dimensions(label) for table, label in rows])
    headings_pt = _width_pt([_heading(table, scores) for table in tables])
    columns: list[str] = []
    width_pt = first_pt
    for score in scores:
        own_pt = _GAP_PT + _width_pt([about(score).heading, *(table.text(label, score) for table, label in rows)])
        if columns and width_pt + own_pt > PAGE_PT:
            yield columns, width_pt
            columns, width_pt = [], first_pt
        columns.append(score)
        width_pt += own_pt
    yield columns, max(width_pt, headings_pt)


def _width_pt(texts: Sequence[str]) -> float:
    """Of the longest, in Times, which IEEEtran uses and whose widths STIX shares."""
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties("STIXGeneral")))
    font.set_size(_FONT_PT, 72)
    advances = {code: font.load_char(code).linearHoriAdvance / 2**16 for code in range(32, 127)}
    return max(sum(advances.get(ord(character), 0) for character in as_wide(text)) for text in set(texts))


def _float(
    tables: Sequence[Standings], scores: Sequence[str], titles: Mapping[str, str], notes: Sequence[str], kind: str
) -> Iterator[str]:
    has_leaders = any(table.leaders(score) for table in tables for score in scores)
    sentences = [*shared_notes(tables, titles), *[leaders_note("Bold")] * has_leaders, *notes]
    errors = "; those in metres are position errors" * any(score.endswith("_m") for score in scores)
    yield rf"\begin{{{kind}}}[tp]"
    yield rf"\caption{{Scores of each method{errors}}}"
    yield rf"\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP_PT // 2}pt}}"
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}l{'r' * len(scores)}@{{}}}}"
    yield r"\toprule"
    yield _row(["Method", *(escaped(about(score).heading) for score in scores)])
    if any(units := [f"({score[-1]})" if score.endswith(("_m", "_s")) else "" for score in scores]):
        yield _row(["", *units])
    for table in tables:
        yield r"\midrule"
        yield _row(
            [rf"\multicolumn{{{1 + len(scores)}}}{{@{{}}l@{{}}}}{{\itshape {escaped(_heading(table, scores))}}}"]
        )
        leaders = {score: table.leaders(score) for score in scores}
        for label in table.results:
            name = escaped(titles.get(label, label)) + "$^*$" * bool(table.mark(label)) + table.dimensions(label)
            yield _row([name, *(_cell(table.text(label, score), label in leaders[score]) for score in scores)])
    yield r"\bottomrule"
    yield r"\end{tabular*}\par\smallskip"
    yield rf"\parbox{{\linewidth}}{{\scriptsize {escaped(' '.join(sentences).replace('+-', '±'))}}}"
    yield rf"\end{{{kind}}}"


def _heading(table: Standings, scores: Sequence[str]) -> str:
    """The dataset's name and counts, and the K of a column that is headed only TW or CT."""
    size = table.named("TW").partition("@")[2]
    facts = [f"{table.counted('scored')} samples", f"{table.counted('training_anchors')} anchors"]
    return f"{table.name}: {', '.join(facts + [f'K = {size}'] * bool({'TW', 'CT'} & set(scores)))}"


def _cell(text: str, is_bold: bool) -> str:
    text = text.replace(" +- ", r"\,$\pm$\,") or "--"
    return rf"\textbf{{{text}}}" if is_bold else text


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
