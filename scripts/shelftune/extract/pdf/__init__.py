"""From the marks on a PDF's pages to its paragraphs.

`lines` or `ocr` finds the lines; `margins` and `columns` choose and order them; `paragraphs`
joins them; `headings` and `bookmarks` give the result its structure.
"""
