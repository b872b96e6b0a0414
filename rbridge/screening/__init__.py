"""Per-taxon tests."""
