"""Whether two answers agree."""
