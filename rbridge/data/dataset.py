"""A study: a table of abundances, joined by sample ID to what is known of its samples."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rbridge.core.errors import InputError, check_number, name_some
from rbridge.core.result import warn
from rbridge.data.lineages import group_by_rank
from rbridge.data.tables import abundance_table, align, check_unique, numeric_column


def dropped_rows(kind: str, names: Any, reason: str) -> pd.DataFrame:
    """Rows for a `dropped` table: `kind` is "sample" or "taxon"."""
    return pd.DataFrame({"kind": kind, "name": np.asarray(names, dtype=object), "reason": reason}, dtype=object)


def _among(labels: pd.Index, known: pd.Index) -> np.ndarray:
    """`isin` is slow on Arrow strings, and most often the two are the same."""
    return np.ones(len(labels), dtype=bool) if labels.equals(known) else labels.isin(known)


def join_samples(measured: pd.Index, described: pd.Index) -> tuple[np.ndarray, pd.DataFrame]:
    """Mark the measured samples that are described. List, and warn of, those that either side lacks."""
    kept = _among(measured, described)
    lacking = {
        "not in the metadata": measured[~kept],
        "not in the table": described[~_among(described, measured)],
    }
    warn([f"Samples {why} were left out: {name_some(ids)}." for why, ids in lacking.items() if len(ids)])
    return kept, pd.concat([dropped_rows("sample", ids, why) for why, ids in lacking.items()])


def check_filter(min_depth: float, min_prevalence: float) -> None:
    check_number("min_depth", min_depth, 0)
    check_number("min_prevalence", min_prevalence, 0, 1)


def passing(
    values: Any, depth: pd.Series, taxa: pd.Index, min_depth: float, min_prevalence: float, proportions: bool
) -> tuple[np.ndarray, np.ndarray, list[pd.DataFrame]]:
    """Mark the samples and the taxa of a dense or sparse table that pass the filter, and list the others."""
    deep = depth.to_numpy() >= min_depth
    if not deep.any():
        cause = "the table holds proportions" if proportions else f"the deepest has {depth.max():,.0f}"
        raise InputError(f"No sample has {min_depth:,.15g} reads: {cause}. Lower min_depth, or leave it out.")
    prevalence = (values > 0)[deep].sum(axis=0, dtype=np.int32) / deep.sum()
    common = prevalence >= min_prevalence
    if not common.any():
        raise InputError(f"No taxon is in {min_prevalence:.0%} of samples; the commonest is in {prevalence.max():.0%}.")
    listed = [
        dropped_rows("sample", depth.index[~deep], f"fewer than {min_depth:,.15g} reads"),
        dropped_rows("taxon", taxa[~common], f"in under {100 * min_prevalence:g}% of samples"),
    ]
    return deep, common, listed


def sum_groups(values: Any, groups: np.ndarray) -> Any:
    """Add up the columns of a dense or sparse table that share a group."""
    from scipy.sparse import csr_array

    return values @ csr_array((np.ones(len(groups), dtype=np.int64), (np.arange(len(groups)), groups)))


def _whole(numbers: np.ndarray) -> np.ndarray | None:
    if numbers.max() < 2**63 and np.array_equal(whole := numbers.astype(np.int64, order="C"), numbers):
        return whole
    return None


def _closed(totals: np.ndarray) -> bool:
    """Whether the samples add up to 1 or less, or to 100."""
    return bool(totals.max() <= 1.01 or np.allclose(totals[totals > 0], 100, rtol=0.01))


def _positions(choice: Any, labels: pd.Index, name: str) -> np.ndarray:
    """Where the chosen IDs are, or the True values of a mask."""
    if choice is None:
        return np.arange(len(labels))
    if not isinstance(choice, pd.Series):
        choice = list(choice) if pd.api.types.is_list_like(choice) else [choice]
    if pd.api.types.infer_dtype(choice) == "boolean":
        positions = np.flatnonzero(align(choice, labels, name).astype("boolean").fillna(False))
    else:
        chosen = pd.Index(choice)
        check_unique(chosen, name)
        positions = labels.get_indexer(chosen)
        if (positions < 0).any():
            raise InputError(f"These {name} are not in the dataset: {name_some(chosen[positions < 0])}.")
    if not len(positions):
        raise InputError(f"The subset has no {name}.")
    return positions


def _check_metadata(metadata: Any, counts: pd.DataFrame) -> None:
    if not isinstance(metadata, pd.DataFrame):
        raise InputError(f"metadata must be a DataFrame indexed by sample ID, not {type(metadata).__name__}.")
    check_unique(metadata.index, "sample IDs of the metadata")
    check_unique(metadata.columns, "columns of the metadata")
    if not _among(counts.index, metadata.index).any():
        turned = " They match its columns: pass counts.T." if counts.columns.isin(metadata.index).any() else ""
        raise InputError(
            f"The metadata's sample IDs ({name_some(metadata.index, 3)}) match none of the table's rows "
            f"({name_some(counts.index, 3)}).{turned}"
        )


def _check_taxonomy(taxonomy: Any, taxa: pd.Index) -> None:
    if not isinstance(taxonomy, pd.DataFrame):
        raise InputError(f"taxonomy must be a DataFrame indexed by taxon, not {type(taxonomy).__name__}.")
    check_unique(taxonomy.index, "taxa of the taxonomy")
    if not taxa.isin(taxonomy.index).any():
        raise InputError(f"The taxonomy names none of the table's taxa ({name_some(taxa, 3)}).")


def _depth(given: Any, totals: np.ndarray, samples: pd.Index) -> pd.Series:
    if given is None:
        return pd.Series(totals, samples, name="depth")
    depth = numeric_column(given, samples, "depth")
    if (short := depth < totals * (1 - 1e-9)).any():
        raise InputError(f"depth is below the table's own total for {name_some(samples[short])}.")
    whole = _whole(depth) if totals.dtype.kind == "i" else None
    return pd.Series(depth if whole is None else whole, samples, name="depth")


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Dataset:
    """Abundances (samples × taxa) and metadata, joined by sample ID.

    `depth` is each sample's total before any taxon was dropped; pass it if the table is already a subset.
    `proportions` says that the abundances are shares or percentages; by default the totals tell.
    `dropped` lists each sample and taxon that was left out, with the reason.
    """

    counts: pd.DataFrame
    metadata: pd.DataFrame
    taxonomy: pd.DataFrame | None
    depth: pd.Series
    proportions: bool
    dropped: pd.DataFrame

    def __init__(
        self,
        counts: Any,
        metadata: Any = None,
        *,
        taxonomy: pd.DataFrame | None = None,
        depth: Any = None,
        proportions: bool | None = None,
    ) -> None:
        counts = abundance_table(counts)
        check_unique(counts.index, "sample IDs of the table")
        metadata = pd.DataFrame(index=counts.index) if metadata is None else metadata
        metadata = metadata.to_frame() if isinstance(metadata, pd.Series) else metadata
        _check_metadata(metadata, counts)
        if taxonomy is not None:
            _check_taxonomy(taxonomy, counts.columns)
        # Whole numbers are kept as integers, so that counts can be told from other abundances.
        whole = None if proportions else _whole(counts.to_numpy())
        values = np.array(counts.to_numpy(), order="C") if whole is None else whole
        totals = values.sum(axis=1)
        depth = _depth(depth, totals, counts.index)
        if proportions is None:
            proportions = whole is None and (_closed(totals) or _closed(depth.to_numpy()))
        described, unmatched = join_samples(counts.index, metadata.index)
        samples = counts.index if described.all() else counts.index[described]
        self.__dict__.update(
            counts=pd.DataFrame(values if described.all() else values[described], samples, counts.columns, copy=False),
            metadata=metadata.reindex(samples).copy(),
            taxonomy=None if taxonomy is None else taxonomy.reindex(counts.columns).copy(),
            depth=depth[described],
            proportions=bool(proportions),
            dropped=unmatched.reset_index(drop=True),
        )

    def _changed(self, **fields: Any) -> "Dataset":
        changed = copy(self)
        changed.__dict__.update(fields)
        return changed

    def _taking(self, samples: np.ndarray, taxa: np.ndarray, listed: list[pd.DataFrame]) -> "Dataset":
        return self._changed(
            counts=self.counts.iloc[:, taxa].iloc[samples],
            metadata=self.metadata.iloc[samples],
            taxonomy=None if self.taxonomy is None else self.taxonomy.iloc[taxa],
            depth=self.depth.iloc[samples],
            dropped=pd.concat([self.dropped, *listed], ignore_index=True),
        )

    @property
    def has_counts(self) -> bool:
        """Whether every abundance is a whole number of reads."""
        return self.counts.dtypes.iloc[0].kind == "i"

    def filter(self, *, min_depth: float = 0, min_prevalence: float = 0) -> "Dataset":
        """Keep samples with at least `min_depth` reads, then taxa present in at least that share of them."""
        check_filter(min_depth, min_prevalence)
        values, taxa = self.counts.to_numpy(), self.counts.columns
        return self._taking(*passing(values, self.depth, taxa, min_depth, min_prevalence, self.proportions))

    def subset(self, samples: Any = None, taxa: Any = None, *, reason: str = "not in the subset") -> "Dataset":
        """Keep these samples and taxa: IDs, in the order wanted, or a mask such as `metadata["age"] > 60`."""
        rows = _positions(samples, self.counts.index, "samples")
        columns = _positions(taxa, self.counts.columns, "taxa")
        listed = [
            dropped_rows("sample", self.counts.index.delete(rows), reason),
            dropped_rows("taxon", self.counts.columns.delete(columns), reason),
        ]
        return self._taking(rows, columns, listed)

    def aggregate(self, rank: str) -> "Dataset":
        """Add up the taxa that share a lineage down to `rank`, such as "genus". Filter taxa afterwards.

        Taxa without that rank stay apart by their parent, as in "unclassified Lachnospiraceae". Groups that
        would share a name are called by their whole lineage.
        """
        groups, taxonomy = group_by_rank(self.taxonomy, self.counts.columns, rank)
        counts = pd.DataFrame(sum_groups(self.counts.to_numpy(), groups), self.counts.index, taxonomy.index)
        return self._changed(counts=counts, taxonomy=taxonomy)

    def __repr__(self) -> str:
        samples, taxa = self.counts.shape
        scale = "proportions" if self.proportions else f"median depth {self.depth.median():,.0f}"
        lines = [f"Dataset: {samples:,} samples × {taxa:,} taxa, {scale}"]
        for title, table in (("metadata", self.metadata), ("taxonomy", self.taxonomy)):
            if table is not None and table.shape[1]:
                lines.append(f"  {title}: {name_some(table.columns, 10)}")
        for (kind, reason), count in self.dropped.value_counts(["kind", "reason"], sort=False).items():
            lines.append(f"  dropped {kind}: {count:,} {reason}")
        return "\n".join(lines)
