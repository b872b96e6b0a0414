"""What the field's tools and people call the columns that are not abundances."""

import re

from rbridge.data.lineages import LINEAGE_HEADINGS, heading_key, rank_called

_SAMPLE_ID = re.compile(r"samples?(ids?|names?)?")
_TAXON_ID = re.compile(
    r"(otu|asv|zotu|feature|taxon|taxa|clade)s?(ids?|names?|num|number)?|representativesequence"
)
_TAXON_NOTE = re.compile(r"(ncbi)?tax(onomy)?id|cladetaxid|additionalspecies|confidence|seq(uence)?")
_TOTAL = re.compile(
    r"(grand|sub|row|col|column)?(total|sum)s?(reads|counts?|abundance)?|summe|gesamt(summe|ergebnis)?|somme"
    r"|totale|totaal|suma|mean|average|(read|sequencing)?depth|lib(rary)?size"
)


def names_samples(heading: object) -> bool:
    return bool(_SAMPLE_ID.fullmatch(heading_key(heading)))


def names_taxa(heading: object) -> bool:
    return bool(_TAXON_ID.fullmatch(heading_key(heading)))


def names_ids(heading: object) -> bool:
    return names_samples(heading) or names_taxa(heading) or heading_key(heading) == "id"


def describes_taxa(heading: object) -> bool:
    key = heading_key(heading)
    return key in LINEAGE_HEADINGS or bool(rank_called(key) or _TAXON_NOTE.fullmatch(key))


def names_total(heading: object) -> bool:
    return bool(_TOTAL.fullmatch(heading_key(heading)))
