"""Penalised paths: glmnet and its native twin."""
