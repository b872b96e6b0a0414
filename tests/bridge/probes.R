# Functions that let the tests watch a real R worker.
echo <- function(value) value
describe <- function(value) list(class = class(value), missing = is.na(value) & !is.nan(value))
worker_id <- function() Sys.getpid()
noisy <- function() {
  print("printed")
  message("a message")
  warning("a warning")
  1
}
fail <- function() stop("R's own reason")
spin <- function(marker) {
  writeLines(as.character(Sys.getpid()), marker)
  repeat sum(runif(1e5))
}
task <- function(shared, number) {
  if (number == shared$crash) tools::pskill(Sys.getpid(), tools::SIGKILL)
  if (number == shared$hang) repeat sum(runif(1e5))
  if (number == shared$warn) warning("odd one")
  number * 2
}
spin_task <- function(shared, marker) spin(marker)
