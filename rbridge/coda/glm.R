refit <- function(predictors, y, binomial) {
  fit <- stats::glm.fit(cbind(1, predictors), y, family = if (binomial) stats::binomial() else stats::gaussian())
  list(coefficients = unname(fit$coefficients), deviance = fit$deviance)
}
