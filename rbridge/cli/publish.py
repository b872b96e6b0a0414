"""From results to the files of an output folder: tables, models, figures and the report."""

from collections.abc import Mapping, Sequence
from functools import partial
from textwrap import fill
from typing import Any

import pandas as pd

import rbridge as rb
from rbridge.cli.console import say, warnings_given
from rbridge.cli.options import Output
from rbridge.cli.output import Content, OutputFolder
from rbridge.cli.record import Record
from rbridge.coda.signature import Signature
from rbridge.data.dataset import Dataset
from rbridge.report.document import compose
from rbridge.report.findings import Findings
from rbridge.study.result import Study

_TABLES = ("key_taxa", "dropped", "screen", "signatures", "signature_scores", "signature_sizes", "agreement")
_STUDY_TABLES = ("metrics", "predictions", "curves", "selection")
_PATTERNS = ("report.html", "figures/*.*", "models/*.json", *(f"{name}.tsv" for name in _TABLES + _STUDY_TABLES))
_TAXA_PRINTED = 8


def _model_file(key: Any) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    return f"models/{'_'.join(part for part in parts if part != 'none').replace('+', '_')}.json"


def _study_tables(study: Study) -> dict[str, pd.DataFrame]:
    shares = {key: column[column > 0].to_frame("share_of_folds") for key, column in study.selection.items()}
    selection = pd.concat(shares, names=[*study.metrics.index.names, "taxon"])
    return dict(zip(_STUDY_TABLES, (study.metrics, study.predictions, study.curves, selection), strict=True))


def _signature_tables(signatures: list[Signature]) -> dict[str, pd.DataFrame]:
    def stacked(parts: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(parts, keys=[each.method for each in signatures]).rename_axis(["method", parts[0].index.name])

    scores = [each.scores.rename_axis("sample").to_frame("score") for each in signatures]
    curves = [each.cv.curve.reset_index().assign(method=each.method) for each in signatures if each.cv is not None]
    tables = {"signatures": stacked([each.table for each in signatures]), "signature_scores": stacked(scores)}
    return tables | ({"signature_sizes": pd.concat(curves).set_index("method")} if curves else {})


def _labelled(table: pd.DataFrame, labels: dict[Any, str]) -> pd.DataFrame:
    """Where the figures' labels are not the taxa's names, tables give both."""
    if "taxon" not in table.index.names or all(label == taxon for taxon, label in labels.items()):
        return table
    named = table.copy()
    named.insert(0, "label", [labels[taxon] for taxon in table.index.get_level_values("taxon")])
    return named


class Publisher:
    """Checks the output folder at once, and fills it when the results are in. `also` holds further files."""

    def __init__(self, output: Output, record: Record, *, also: Mapping[str, Content] | None = None) -> None:
        self._figures, self._record, self._also = output.figures, record, also or {}
        self._folder = OutputFolder(output.out, [*_PATTERNS, *self._also], record, overwrite=output.overwrite)

    def publish(
        self,
        data: Dataset,
        results: Sequence[Any],
        *,
        remarks: Sequence[str] = (),
        q: float = 0.05,
    ) -> None:
        say("Writing the report")
        findings, record = Findings.of(data, results, q=q, remarks=remarks), self._record
        document = compose(findings, said=warnings_given, command=record.command_line, figures=self._figures)
        tables = {"key_taxa": document.answer.taxa, "dropped": findings.dropped}
        models: dict[Any, Any] = {each.method: each for each in findings.signatures}
        if findings.hits is not None:
            tables["screen"] = findings.hits.table.sort_values("p_value", kind="stable")
        if findings.signatures:
            tables |= _signature_tables(findings.signatures)
        if len(findings.agreement):
            tables["agreement"] = findings.agreement
        if (study := findings.study) is not None:
            tables |= _study_tables(study)
            models = {key: model for key, model in study.models.items() if key not in study.baselines}
            record.details["evaluation"] = {"design": study.design} | study.settings
        record.versions |= findings.versions
        record.details |= {
            "data": {"samples": len(findings.samples), "taxa": data.counts.shape[1], "classes": findings.classes},
            "backends": sorted({result.backend for result in findings.analyses}),
            "remarks": findings.remarks,
            "first_model": next(map(_model_file, models), None),
        }
        files: dict[str, Content] = {"report.html": document.html, **self._also}
        files |= {f"{name}.tsv": _labelled(table, findings.labels) for name, table in tables.items()}
        files |= {_model_file(key): partial(rb.save, model) for key, model in models.items()}
        files |= {f"figures/{name}": content for name, content in document.figures.items()}
        self._folder.write(files)

        headline, paragraphs, taxa = document.answer
        print("", headline, *(fill(text, 100) for text in paragraphs), sep="\n")
        for taxon, direction in taxa["direction"].head(_TAXA_PRINTED).items():
            print(f"  {findings.labels[taxon]}: {direction}")
        if len(taxa) > _TAXA_PRINTED:
            print(f"  and {len(taxa) - _TAXA_PRINTED:,} more, in key_taxa.tsv")
        print(f"Report: {self._folder.path / 'report.html'}")
