"""Microbial signatures: selbal, clr-lasso and coda-lasso."""
