"""A study: a table of abundances, joined by sample ID to what is known of its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_number, name_some
from rbridge.core.result import warn
from rbridge.data.tables import abundance_table, check_unique, numeric_column


def dropped_rows(kind: str, names: Any, reason: str) -> pd.DataFrame:
    """Rows for a `dropped` table: `kind` is "sample" or "taxon"."""
    return pd.DataFrame(
        {"kind": kind, "name": np.asarray(names, dtype=object), "reason": reason}, dtype=object
    )


def _as_counts(values: Any) -> pd.DataFrame:
    """Whole numbers are kept as integers, so that counts and proportions can be told apart."""
    table = abundance_table(values)
    numbers = table.to_numpy()
    if numbers.max() < 2**63 and np.array_equal(whole := numbers.astype(np.int64), numbers):
        return pd.DataFrame(whole, index=table.index, columns=table.columns, copy=False)
    return table.copy()


def _check_metadata(metadata: Any, counts: pd.DataFrame) -> None:
    if not isinstance(metadata, pd.DataFrame):
        raise InputError(f"metadata must be a DataFrame indexed by sample ID, not {type(metadata).__name__}.")
    check_unique(metadata.index, "sample IDs of the metadata")
    check_unique(metadata.columns, "columns of the metadata")
    if not counts.index.isin(metadata.index).any():
        turned = (
            " They match its columns: pass counts.T." if counts.columns.isin(metadata.index).any() else ""
        )
        raise InputError(
            f"The metadata's sample IDs ({name_some(metadata.index, 3)}) match none of the table's rows "
            f"({name_some(counts.index, 3)}).{turned}"
        )


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Dataset:
    """Abundances (samples × taxa) and metadata, joined by sample ID.

    `depth` is each sample's total before any taxon was dropped; pass it if the table is already a subset.
    `dropped` lists each sample and taxon that was left out, with the reason.
    """

    counts: pd.DataFrame
    metadata: pd.DataFrame
    taxonomy: pd.DataFrame | None
    depth: pd.Series
    dropped: pd.DataFrame

    def __init__(
        self, counts: Any, metadata: Any = None, *, taxonomy: pd.DataFrame | None = None, depth: Any = None
    ) -> None:
        counts = _as_counts(counts)
        check_unique(counts.index, "sample IDs of the table")
        metadata = pd.DataFrame(index=counts.index) if metadata is None else metadata
        metadata = metadata.to_frame() if isinstance(metadata, pd.Series) else metadata
        _check_metadata(metadata, counts)
        described = counts.index.isin(metadata.index)
        unmeasured = metadata.index[~metadata.index.isin(counts.index)]
        dropped = [
            dropped_rows("sample", counts.index[~described], "not in the metadata"),
            dropped_rows("sample", unmeasured, "not in the table"),
        ]
        totals = counts.to_numpy().sum(axis=1)
        if depth is not None:
            given = numeric_column(depth, counts.index, "depth")
            if (short := given < totals * (1 - 1e-9)).any():
                raise InputError(
                    f"depth is below the table's own total for {name_some(counts.index[short])}."
                )
            totals = given
        if taxonomy is not None:
            check_unique(taxonomy.index, "taxa of the taxonomy")
            if not counts.columns.isin(taxonomy.index).any():
                raise InputError(
                    f"The taxonomy names none of the table's taxa ({name_some(counts.columns, 3)})."
                )
        self._keep(
            counts, metadata, taxonomy, pd.Series(totals, counts.index, name="depth"), described, dropped
        )
        warn(
            [
                f"Samples {rows['reason'][0]} were left out: {name_some(rows['name'])}."
                for rows in dropped
                if len(rows)
            ]
        )

    def _keep(
        self,
        counts: pd.DataFrame,
        metadata: pd.DataFrame,
        taxonomy: pd.DataFrame | None,
        depth: pd.Series,
        samples: np.ndarray,
        dropped: list[pd.DataFrame],
    ) -> None:
        counts = counts if samples.all() else counts.loc[samples]
        self.__dict__.update(
            counts=counts,
            metadata=metadata.loc[counts.index],
            taxonomy=None if taxonomy is None else taxonomy.reindex(counts.columns),
            depth=depth.loc[samples],
            dropped=pd.concat(dropped, ignore_index=True),
        )

    @property
    def has_counts(self) -> bool:
        """Whether every abundance is a whole number."""
        return self.counts.dtypes.iloc[0].kind == "i"

    def filter(self, *, min_depth: float = 0, min_prevalence: float = 0) -> "Dataset":
        """Keep samples with at least `min_depth` reads, then taxa present in at least that share of them."""
        check_number("min_depth", min_depth, 0)
        check_number("min_prevalence", min_prevalence, 0, 1)
        deep = self.depth.to_numpy() >= min_depth
        if not deep.any():
            raise InputError(f"No sample has {min_depth:,g} reads; the deepest has {self.depth.max():,g}.")
        prevalence = (self.counts.to_numpy() > 0)[deep].mean(axis=0)
        common = prevalence >= min_prevalence
        if not common.any():
            raise InputError(
                f"No taxon is in {min_prevalence:.0%} of samples; the most prevalent is in {prevalence.max():.0%}."
            )
        dropped = [
            self.dropped,
            dropped_rows("sample", self.counts.index[~deep], f"fewer than {min_depth:,g} reads"),
            dropped_rows(
                "taxon", self.counts.columns[~common], f"in under {100 * min_prevalence:g}% of samples"
            ),
        ]
        filtered = object.__new__(Dataset)
        filtered._keep(self.counts.loc[:, common], self.metadata, self.taxonomy, self.depth, deep, dropped)
        return filtered

    def __repr__(self) -> str:
        samples, taxa = self.counts.shape
        lines = [f"Dataset: {samples:,} samples × {taxa:,} taxa, median depth {self.depth.median():,.0f}"]
        if self.metadata.shape[1]:
            lines.append(f"  metadata: {name_some(self.metadata.columns, 10)}")
        for (kind, reason), count in self.dropped.value_counts(["kind", "reason"], sort=False).items():
            lines.append(f"  dropped {kind}: {count:,} {reason}")
        return "\n".join(lines)
