from extract.book_files import docx


def paragraph(text, style=""):
    styled = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
    return f"<w:p>{styled}<w:r><w:t>{text}</w:t></w:r></w:p>"


def test_headings_tables_and_equations(read):
    cells = "".join(f"<w:tc>{paragraph(text)}</w:tc>" for text in ("40", "2.78"))
    power = "<m:sSup><m:e><m:r><m:t>e</m:t></m:r></m:e>"
    power += "<m:sup><m:r><m:t>-rT</m:t></m:r></m:sup></m:sSup>"
    body = paragraph("Parity", "Heading2") + f"<w:tbl><w:tr>{cells}</w:tr></w:tbl>"
    body += f"<w:p><m:oMathPara><m:oMath>{power}</m:oMath></m:oMathPara></w:p>"
    assert [(block.level, block.text) for block in read("a.docx", docx(body)).blocks] == [
        (2, "Parity"),
        (0, "40 | 2.78"),
        (0, "e^(-rT)"),
    ]


def test_no_entity_is_fetched(read, tmp_path):
    (tmp_path / "private").write_text("PRIVATE")
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]>'
    assert read("a.docx", docx(paragraph("Text&e;."), doctype)).blocks[0].text == "Text."
