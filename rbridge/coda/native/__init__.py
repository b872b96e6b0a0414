"""The native engines: selbal's search, the zero-sum path and the GLM that both refit."""
