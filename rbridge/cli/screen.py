"""`rbridge screen`."""

from rbridge.cli import options
from rbridge.cli.record import Record


def screen(
    question: options.Question,
    output: options.Output,
    files: options.Files,
    screening: options.Screening,
    engine: options.Engine,
    record: Record,
    scheduler: options.Scheduler = None,
) -> None:
    """Test each taxon for association with the outcome.

    Count models are fitted in R where it is installed, and their p-values are calibrated by permutation.
    --backend native gives the same answers much sooner.

    \b
    rbridge screen counts.csv metadata.csv --outcome status --covariates "age + sex" --out hits
    rbridge screen table.biom metadata.tsv --outcome bmi --groups subject --model zinb --backend native --out hits
    """
    from rbridge.cli.analysis import Analysis
    from rbridge.cli.publish import Publisher

    publisher, analysis = Publisher(output, record), Analysis(files, question, ratios=False)
    analysis.look_for_subjects(adopt=False)
    analysis.announce()
    with options.on_cluster(scheduler):
        hits = analysis.screen(screening, engine.keywords())
    publisher.publish(analysis.data, [hits], remarks=analysis.remarks, q=screening.q_cutoff)
