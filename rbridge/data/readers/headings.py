"""What the field's tools and people call the rows and columns that are not abundances."""

import re
from functools import lru_cache

from rbridge.data.lineages import LINEAGE_HEADINGS, RANKS, heading_key

_KINDS = re.compile(
    r"""(?P<sample> samples?(ids?|names?)? )
    | (?P<taxon> (z?otu|asv|feature|taxon|taxa|clade)s?(ids?|names?|num|number)? | representativesequence )
    | (?P<id> id )
    | (?P<source> (patient|subject|participant|run|specimen)(id)? | name )
    | (?P<remark> remarks? | notes? | comments? )
    | (?P<total> (grand|sub|row|col|column)?(total|sum)s?(reads|counts?|abundance)? | mean | average
        | (read|sequencing)?depth | lib(rary)?size | summe | gesamt(summe|ergebnis)? | somme | totale | suma )
    | (?P<note> (ncbi|clade)?tax(onomy)?id | additionalspecies | confidence | seq(uence)? | superkingdom
        | {} )
    """.format("|".join([*LINEAGE_HEADINGS, *RANKS]).lower()),
    re.VERBOSE,
)


@lru_cache(maxsize=2**16)  # each taxon's name is asked about several times
def _kind(heading: object) -> str | None:
    match = _KINDS.fullmatch(heading_key(heading))
    return match and match.lastgroup


def names_samples(heading: object) -> bool:
    return _kind(heading) == "sample"


def names_taxa(heading: object) -> bool:
    return _kind(heading) == "taxon"


def names_ids(heading: object) -> bool:
    return _kind(heading) in ("sample", "taxon", "id")


def may_head_ids(heading: object) -> bool:
    return names_ids(heading) or _kind(heading) == "source"


def describes_taxa(heading: object) -> bool:
    return _kind(heading) in ("taxon", "note")


def names_remarks(heading: object) -> bool:
    return _kind(heading) == "remark"


def names_total(heading: object) -> bool:
    return _kind(heading) == "total"
