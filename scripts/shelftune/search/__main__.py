"""The index rule."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.runtime.files import link_or_copy, replacing
from shelftune.runtime.progress import counted, progress, say
from shelftune.runtime.stage import run_stage
from shelftune.search.index import KEPT_INDEX
from shelftune.search.indexing import add_vectors, choose_embedding_model, editing, update_books
from shelftune.search.models import SearchEncoder
from shelftune.search.ranking import Library
from shelftune.select.judge import OFF_TOPIC
from shelftune.select.passage import selections

VECTORS_PER_SAVE = 2000


def index(config: Config, relevant: Path, index: Path) -> None:
    """Make the kept passages searchable."""
    settings = config.search
    books = [
        book
        for book in selections(relevant)
        if book.text or (settings.off_topic and OFF_TOPIC in book.dropped)
    ]
    encoder = SearchEncoder(settings.embedding_model, use_gpu=True)
    with editing(KEPT_INDEX) as database:
        written = update_books(database, relevant, books, settings.off_topic)
        missing = choose_embedding_model(database, encoder.name if settings.dense else None)
        (passages,) = database.execute("SELECT count(*) FROM passages").fetchone()
    if missing > VECTORS_PER_SAVE:
        say("Keyword search works now. Search by meaning follows as the books are embedded.")
    with progress("Indexing by meaning", missing, "chunks"):
        for _ in range(0, missing, VECTORS_PER_SAVE):
            with editing(KEPT_INDEX) as database:
                add_vectors(database, encoder, VECTORS_PER_SAVE)
    Library(settings, KEPT_INDEX).prepare()
    with replacing(index) as scratch:
        link_or_copy(KEPT_INDEX, scratch)
    say(
        f"The index has {counted(passages, 'passage')} from {counted(len(books), 'file')} "
        f"({written:,} new or changed)."
    )


if __name__ == "__main__":
    run_stage(index)
