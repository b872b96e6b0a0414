"""Speed and memory, as ratios to a peer: run `python -m benchmarks`."""
