"""The report rule."""

from pathlib import Path

from shelftune.config.schema import Config
from shelftune.evaluate.results import CONTENDERS, MEASURES, Results
from shelftune.publish.owner import status, this_folder
from shelftune.report.answers import answers
from shelftune.report.books import book_rows
from shelftune.report.chart import loss_chart
from shelftune.report.coverage import coverage_by_book
from shelftune.report.page import render
from shelftune.report.provenance import identities, settings, usage, without_secrets
from shelftune.report.verdict import findings, headline
from shelftune.runtime.files import read_json, write_text
from shelftune.runtime.progress import say
from shelftune.runtime.stage import run_stage

LISTED_BOOKS = 10


def report(
    config: Config,
    books: Path,
    relevant: Path,
    dataset: Path,
    dataset_stats: Path,
    study_stats: Path,
    adapter: Path,
    gguf: Path,
    checks: Path,
    scores: Path,
    logs: Path,
    output: Path,
) -> None:
    """Put the results of every stage on one page that is safe to share."""
    results = Results.load(scores)
    stats = read_json(dataset_stats)
    training = read_json(adapter / "training_summary.json")
    study = read_json(study_stats)
    coverage = coverage_by_book(stats["books"], study)
    studied = study["sentences_studied"] / study["sentences"] if study.get("sentences") else 1
    found = findings(results, studied, config)
    page = render(
        "report",
        books=book_rows(books, relevant),
        results=results,
        rollback=status(folder) if (folder := this_folder()).rolled_back else None,
        findings=found,
        headline=headline(found),
        contenders=CONTENDERS,
        measures=MEASURES,
        answers=answers(results),
        book_of_row={row: book["path"] for book in stats["books"] for row in book["rows"]},
        dataset=stats,
        study=study,
        teacher=without_secrets(study.get("teacher") or ""),
        coverage=coverage,
        training=training,
        chart=loss_chart(training["losses"]),
        checks=read_json(checks)["checks"],
        usage=usage(logs),
        identities=identities(results, training, dataset, adapter, gguf),
        settings=settings(config, training["settings"]),
    )
    write_text(output, page)
    if studied < 1:
        for book in coverage[:LISTED_BOOKS]:
            say(f"  Studied {book}: {book.book}")
        if len(coverage) > LISTED_BOOKS:
            say(f"  The report has the other {len(coverage) - LISTED_BOOKS:,}.")
    say(f"{headline(found)} Open {output} in a browser for the evidence.")
    for finding in found:
        if finding.advice:
            say(f"  {MEASURES[finding.measure]}: {finding.advice}")


if __name__ == "__main__":
    run_stage(report)
