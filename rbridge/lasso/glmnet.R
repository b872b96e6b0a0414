suppressPackageStartupMessages(loadNamespace("glmnet"))

as_design <- function(x) {
  if (is.matrix(x)) return(x)
  Matrix::sparseMatrix(i = x$rows, p = x$starts, x = x$values, dims = x$shape, index1 = FALSE)
}

as_response <- function(y, family) {
  if (!family %in% c("binomial", "multinomial")) return(y)
  classes <- factor(y)
  # glmnet refuses a factor with a class of one, which a training fold can be, but takes its indicators.
  if (min(table(classes)) > 1) classes else diag(nlevels(classes))[as.integer(classes), ]
}

# `data` has x, y, weights and offset; `options` and `control` have glmnet's own arguments.
fit_path <- function(data, options, control) {
  x <- as_design(data$x)
  if (ncol(x) == 1) x <- cbind(x, 0)  # glmnet needs two columns, and ignores a constant one
  for (name in intersect(names(options), c("penalty.factor", "lower.limits", "upper.limits"))) {
    options[[name]] <- rep_len(options[[name]], ncol(x))
  }
  if ("control" %in% names(formals(glmnet::glmnet))) control <- list(control = control)
  y <- as_response(data$y, options$family)
  arguments <- list(x = quote(x), y = quote(y), weights = data$weights, offset = data$offset)
  fit <- do.call(glmnet::glmnet, c(arguments, options, control))
  betas <- if (is.list(fit$beta)) fit$beta else list(fit$beta)
  list(
    lambdas = fit$lambda,
    intercepts = as.numeric(fit$a0),
    coefficients = unname(lapply(betas, function(beta) list(features = beta@i, starts = beta@p, values = beta@x))),
    deviance_ratio = fit$dev.ratio,
    error_code = fit$jerr
  )
}
