# nlminb often doubts an optimum at which a parameter is at its limit. These functions settle the doubt.

NEGLIGIBLE_GAIN <- 1e-4 # in log-likelihood

descend <- function(objective, start, control = list(), upper = Inf) {
  tryCatch(
    nlminb(start, objective$fn, objective$gr, control = control, upper = upper),
    error = function(condition) list(objective = Inf, convergence = 1, message = conditionMessage(condition))
  )
}

# Whether a Newton step in any one parameter promises a negligible gain.
is_stationary <- function(objective, parameters) {
  promises_little <- function() {
    curvature <- abs(diag(optimHess(parameters, objective$fn, objective$gr)))
    all(objective$gr(parameters)^2 <= 2 * NEGLIGIBLE_GAIN * pmax(curvature, NEGLIGIBLE_GAIN))
  }
  isTRUE(tryCatch(promises_little(), error = function(condition) FALSE))
}

# A fresh run from the end of `fit`. It counts as converged if it finds nothing more, and is not merely stuck.
resume <- function(objective, fit, ...) {
  again <- descend(objective, fit$par, ...)
  if (!is.finite(again$objective)) return(fit)
  gained <- again$objective < fit$objective - NEGLIGIBLE_GAIN
  if (again$convergence != 0 && !gained && is_stationary(objective, again$par)) again$convergence <- 0
  again
}
