"""Studies and what is made of them: tables, outcomes, formulas, folds, transforms and zeros."""
