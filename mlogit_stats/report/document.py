"""A document that knows nothing of models, and prints in five formats."""

from mlogit_stats.report import to_csv, to_html, to_latex, to_markdown, to_text
from mlogit_stats.report.parts import Content, Row, Section, Span, Table

__all__ = ["Document", "Row", "Section", "Span", "Table"]


class Document(Content):
    """A report. It prints as text, and shows as HTML in a notebook.

    Parameters
    ----------
    title : str
    alerts : sequence of str
        Paragraphs to read first, shown under the title.
    facts : sequence of (str, str)
        Names with their values.
    tables : sequence of Table
    notes : sequence of str
        Paragraphs shown last.
    """

    def as_text(self, width: int = 80) -> str:
        """Plain text within `width` columns: long labels wrap, and a wide table is split."""
        return to_text.render(self, width)

    def as_html(self) -> str:
        """An HTML fragment that carries its own styles."""
        return to_html.render(self)

    def as_latex(self, width: int = 76) -> str:
        """A LaTeX fragment that needs only the booktabs package.

        A table is split when it is longer than a page, or wider than `width` characters. The
        default fits the article class. Scripts other than Latin and Greek need XeLaTeX or LuaLaTeX.
        """
        return to_latex.render(self, width)

    def as_markdown(self) -> str:
        """Markdown with pipe tables."""
        return to_markdown.render(self)

    def as_csv(self) -> str:
        """Comma-separated values. Text that a spreadsheet would evaluate gets a leading `'`."""
        return to_csv.render(self)

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()
