"""R in worker processes: finding a runtime, installing one, and calling packaged R functions."""
