"""What every layer shares: errors, results, compiled arithmetic, threads and progress."""
