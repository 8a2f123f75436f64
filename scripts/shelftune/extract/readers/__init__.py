"""One reader for each format. Each has `read(source) -> Book`, and a row in `formats`."""
