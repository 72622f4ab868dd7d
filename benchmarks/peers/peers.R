# Times one R peer, after loading its packages: Rscript peers.R NAME TASK_JSON

cores <- parallel::detectCores()
data.table::setDTthreads(cores)

read <- function(task, extra = NULL) {
  used <- unique(c(all.vars(as.formula(task$formula)), extra))
  data.table::fread(task$data, select = used, na.strings = c("", "NA"), showProgress = FALSE)
}

# Levels are named differently in lineal, so only the numeric predictors are compared.
answer <- function(data, ...) {
  lapply(list(...), function(values) as.list(values[names(values) %in% names(data)]))
}

feols <- function(errors, cluster = NULL, estimate = function(...) fixest::feols(...)) {
  list(package = "fixest", run = function(task) {
    data <- read(task, cluster)
    formula <- as.formula(task$formula)
    fit <- estimate(formula, data, vcov = errors, nthreads = cores, notes = FALSE)
    # lineal's clustered errors are the jackknife's, which fixest does not give.
    if (!is.null(cluster)) return(answer(data, estimate = coef(fit)))
    answer(data, estimate = coef(fit), std_error = fixest::se(fit))
  })
}

slopes_by <- function(estimate) {
  list(package = "fixest", run = function(task) {
    data <- read(task)
    answer(data, estimate = coef(estimate(as.formula(task$formula), data, nthreads = cores, notes = FALSE)))
  })
}

# The data is read before the clock starts.
in_memory <- function(package, estimate) {
  list(package = package, prepare = read, run = function(task) {
    answer(task$rows_read, estimate = coef(estimate(as.formula(task$formula), task$rows_read)))
  })
}
ns <- splines::ns

peers <- list(
  fepois = in_memory("fixest", function(...) fixest::fepois(..., vcov = ~firm, nthreads = cores, notes = FALSE)),
  negbin = in_memory("fixest", function(...) fixest::fenegbin(..., nthreads = cores)),
  splines = in_memory("fixest", function(...) fixest::feols(..., nthreads = cores)),
  huber = in_memory("MASS", MASS::rlm),
  mm = in_memory("MASS", function(formula, data) MASS::rlm(formula, data, method = "MM")),
  median = in_memory("quantreg", function(formula, data) {
    fit <- suppressWarnings(quantreg::rq(formula, 0.5, data, method = "pfn"))
    suppressWarnings(summary(fit))
    fit
  }),
  effects = list(
    package = "marginaleffects",
    prepare = function(task) {
      data <- read(task)
      list(data = data, fit = glm(as.formula(task$formula), binomial, data))
    },
    run = function(task) {
      found <- with(task$rows_read, marginaleffects::avg_slopes(fit, newdata = data))
      answer(task$rows_read$data, estimate = setNames(found$estimate, found$term))
    }
  ),
  slopes = slopes_by(function(...) fixest::feols(...)),
  logit_slopes = slopes_by(function(...) fixest::feglm(..., family = "logit")),
  classical = feols("iid"),
  hc1 = feols("hetero"),
  clustered_by_firm = feols(~firm, "firm"),
  clustered_by_plane = feols(~tailnum, "tailnum"),
  two_way = feols(~ firm + day, c("firm", "day")),
  poisson = feols("iid", estimate = function(...) fixest::fepois(...)),
  mixed = list(package = "lme4", run = function(task) {
    data <- read(task)
    control <- lme4::lmerControl(calc.derivs = FALSE)
    fit <- lme4::lmer(as.formula(task$formula), data, control = control)
    answer(data, estimate = lme4::fixef(fit))
  }),
  boost = list(package = "mboost", run = function(task) {
    data <- read(task)
    control <- mboost::boost_control(mstop = 100, nu = 0.1)
    fit <- mboost::glmboost(as.formula(task$formula), data, control = control)
    answer(data, estimate = coef(fit))
  }),
  plot = list(package = "grDevices", run = function(task) {
    data <- read(task)
    fit <- lm(as.formula(task$formula), data)
    png(file.path(task$scratch, "plot-%d.png"))
    plot(fit)
    dev.off()
    answer(data, estimate = coef(fit))
  })
)

arguments <- commandArgs(trailingOnly = TRUE)
peer <- peers[[arguments[1]]]
task <- jsonlite::fromJSON(arguments[2])
invisible(loadNamespace(peer$package))
if (!is.null(peer$prepare)) task$rows_read <- peer$prepare(task)
seconds <- Inf
for (run in seq_len(task$repeats)) {
  seconds <- min(seconds, system.time(result <- peer$run(task))[["elapsed"]])
}
cat(jsonlite::toJSON(list(seconds = seconds, answer = result), auto_unbox = TRUE, digits = I(17)))
