"""scikit-learn estimators: thin layers over the public functions. `rbridge.estimators` lists them."""
