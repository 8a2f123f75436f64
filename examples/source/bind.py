"""Bind handbook.md as the sample's EPUB and PDF: python examples/source/bind.py"""

from html import escape
from pathlib import Path

from ebooklib import epub
from reportlab.lib.pagesizes import A5
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate

TITLE = "A Pocket Handbook of Options"
HERE = Path(__file__).parent
LIBRARY = HERE.parent / "library"

Section = tuple[str, list[str]]


def read_sections() -> list[Section]:
    sections = []
    for part in f"\n{(HERE / 'handbook.md').read_text('utf-8')}".split("\n# ")[1:]:
        heading, *paragraphs = (escape(line, quote=False) for line in part.splitlines() if line)
        sections.append((heading, paragraphs))
    contents = [f"{heading} . . . . {page}" for page, (heading, _) in enumerate(sections[1:], 4)]
    return [(TITLE, ["The shelftune sample"]), sections[0], ("Contents", contents), *sections[1:]]


def bind_epub(sections: list[Section]) -> None:
    book = epub.EpubBook()
    book.set_identifier("shelftune-sample-handbook")
    book.set_title(TITLE)
    for number, (heading, paragraphs) in enumerate(sections):
        page = epub.EpubHtml(title=heading, file_name=f"part{number}.xhtml")
        page.content = f"<h1>{heading}</h1>" + "".join(f"<p>{text}</p>" for text in paragraphs)
        book.add_item(page)
        book.spine.append(page)
        book.toc.append(page)
    book.add_item(epub.EpubNcx())
    book.add_item(epub.EpubNav())
    epub.write_epub(LIBRARY / "options-handbook.epub", book)


def bind_pdf(sections: list[Section]) -> None:
    def decorate(canvas: Canvas, document: SimpleDocTemplate) -> None:
        canvas.setFont("Helvetica", 8)
        canvas.drawCentredString(A5[0] / 2, A5[1] - 36, TITLE)
        canvas.drawCentredString(A5[0] / 2, 36, str(document.page))

    styles = getSampleStyleSheet()
    story = []
    for heading, paragraphs in sections:
        story.append(Paragraph(heading, styles["Heading1"]))
        story += [*(Paragraph(text, styles["BodyText"]) for text in paragraphs), PageBreak()]
    path = str(LIBRARY / "options-handbook.pdf")
    document = SimpleDocTemplate(path, pagesize=A5, title=TITLE, invariant=True)
    document.build(story, onLaterPages=decorate)


if __name__ == "__main__":
    bind_epub(read_sections())
    bind_pdf(read_sections())
