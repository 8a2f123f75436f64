"""From the marks on a PDF's pages to its paragraphs.

`document` loads the pages; `objects` hides what cannot be seen; `characters` and `signs` decode the
rest; `lines`, or `scans` with `ocr`, finds the lines; `margins`, `intrusions`, `columns` and
`tables` choose and order them; `paragraphs` joins them; `headings` gives the result its structure.
"""
