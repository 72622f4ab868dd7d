# Usage: Rscript peers.R SOLVER REQUESTS ANSWERS
# Fits each request. Its answer holds the estimates, or is null if R gave none.

mixed <- function(request, data) {
  fit <- lme4::lmer(
    as.formula(request$formula), data,
    weights = w, REML = request$reml, control = lme4::lmerControl(calc.derivs = FALSE)
  )
  terms <- lme4::getME(fit, "cnms")
  columns <- sub("(Intercept)", "1", vapply(terms, paste, "", collapse = ""), fixed = TRUE)
  sizes <- lengths(terms) * (lengths(terms) + 1) / 2
  split(unname(lme4::getME(fit, "theta")), rep(paste0(names(terms), ":", columns), sizes))
}

# The penalty is mapped as in docs/methods.md.
penalties <- function(request, data) {
  x <- model.matrix(reformulate(unlist(request$terms)), data)[, -1]
  spread <- sqrt(weighted.mean((data$y - weighted.mean(data$y, data$w))^2, data$w))
  stretch <- request$l1_ratio + (1 - request$l1_ratio) * spread
  alpha <- request$l1_ratio / stretch
  if (request$strength == "cv") {
    fit <- glmnet::cv.glmnet(x, data$y, weights = data$w, alpha = alpha, foldid = data$fold + 1)
    return(list(strength = fit$lambda.min / stretch))
  }
  fit <- glmnet::glmnet(
    x, data$y,
    weights = data$w, alpha = alpha, lambda = request$strength * stretch,
    control = list(thresh = 1e-20, maxit = 1e6)
  )
  if (fit$jerr == 0) list(coefficients = as.numeric(coef(fit)))
}

generalised <- function(request, data) {
  family <- switch(request$family, binomial = binomial, poisson = poisson, gamma = Gamma)
  family <- do.call(family, list(link = request$link))
  fit_from <- function(start) {
    control <- list(epsilon = 1e-13, maxit = 200)
    glm(as.formula(request$formula), family, data, weights = w, start = start, control = control)
  }
  # Where its own start fails, glm asks for one. It gets the mean.
  flat <- c(family$linkfun(weighted.mean(data$y, data$w)), numeric(length(unique(data$g)) + 1))
  fit <- tryCatch(fit_from(NULL), error = function(error) fit_from(flat))
  list(coefficients = unname(replace(coef(fit), is.na(coef(fit)), 0)))
}

absorbed <- function(request, data) {
  fit <- fixest::feols(
    as.formula(request$formula), data,
    weights = ~w, vcov = "iid", fixef.tol = 1e-11, nthreads = 1, notes = FALSE
  )
  if (is.null(fit$collin.var)) list(slopes = unname(coef(fit)), rss = deviance(fit))
}

arguments <- commandArgs(trailingOnly = TRUE)
solve_one <- function(request) {
  data <- data.table::fread(request$path, data.table = FALSE, nThread = 1, integer64 = "double")
  if (!"w" %in% names(data)) data$w <- 1
  tryCatch(
    suppressMessages(suppressWarnings(get(arguments[1])(request, data))),
    error = function(error) {
      message("R refused ", basename(request$path), ": ", conditionMessage(error))
      NULL
    }
  )
}
answers <- lapply(jsonlite::read_json(arguments[2]), solve_one)
jsonlite::write_json(answers, arguments[3], digits = I(17), null = "null")
