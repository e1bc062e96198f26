# Runs script.R, then writes what it found, and what R finds when its known troubles are removed.

source("script.R")

# Outcomes in columns, the reference first.
counts_of <- function(fit) {
  if (inherits(fit, "glm")) return(cbind(1 - fit$y, fit$y) * fit$prior.weights)
  y <- model.response(fit$model)
  if (is.matrix(y)) y / rowSums(y) * c(fit$weights) else nnet::class.ind(y) * c(fit$weights)
}

with_reference <- function(p) if (NCOL(p) == 1) cbind(1 - p, p) else p

log_softmax <- function(eta) {
  eta <- eta - eta[cbind(seq_len(nrow(eta)), max.col(eta, "first"))]
  eta - log(rowSums(exp(eta)))
}

# A root of the inverse information. Under separation its smallest eigenvalues are only rounding.
covariance_root <- function(q, p, trials) {
  others <- seq_len(ncol(p))[-1]
  information <- do.call(rbind, lapply(others, function(j) do.call(cbind, lapply(others,
    function(k) crossprod(q, q * (trials * p[, j] * ((j == k) - p[, k])))))))
  parts <- eigen(information, symmetric = TRUE)
  sweep(parts$vectors, 2, sqrt(pmax(parts$values, 1e-14 * sum(trials))), "/")
}

# The same model on orthogonal columns of full rank: by multinom, finished with Newton's method.
refit <- function(x, counts, offset) {
  trials <- rowSums(counts)
  used <- trials > 0
  pivoted <- qr(x[used, , drop = FALSE], tol = 1e-10)
  first <- seq_len(pivoted$rank)
  outward <- matrix(0, ncol(x), pivoted$rank)
  outward[pivoted$pivot[first], ] <-
    backsolve(qr.R(pivoted)[first, first, drop = FALSE], diag(sqrt(sum(used)), pivoted$rank))
  q <- x %*% outward
  start <- nnet::multinom(counts ~ q - 1 + offset(offset), subset = used, MaxNWts = 1e6,
                          trace = FALSE)
  beta <- t(coef(start))

  log_p <- function(beta) log_softmax(cbind(0, q %*% beta) + offset)
  for (iteration in 1:200) {
    current <- log_p(beta)
    root <- covariance_root(q, exp(current), trials)
    score <- crossprod(root, c(crossprod(q, (counts - trials * exp(current))[, -1])))
    step <- c(root %*% score)
    if (sum(score^2) < 1e-13) break
    # Near the top, a gain is smaller than the rounding in the log-likelihood.
    lowest <- sum(counts * current) * (1 + 1e-14)
    while (sum(counts * log_p(beta + step)) < lowest) step <- step / 2
    beta <- beta + step
  }

  kept <- ifelse(seq_len(ncol(x)) %in% pivoted$pivot[first], 1, NA)
  raw_root <- kronecker(diag(ncol(beta)), outward) %*% root
  list(estimates = c(outward %*% beta * kept), errors = sqrt(rowSums(raw_root^2)) * kept,
       drift = c(outward %*% matrix(step, ncol(q))),
       probabilities = exp(current), kernel = sum(counts * current), rank = length(beta))
}

put <- function(name, values) writeBin(as.double(values), paste0(name, ".bin"))

refit_loglik <- 0
refit_rank <- 0
for (part in seq_along(fits)) {
  fit <- fits[[part]]
  is_glm <- inherits(fit, "glm")
  x <- model.matrix(fit$terms, fit$model)
  counts <- counts_of(fit)
  offset <- model.offset(fit$model)
  if (is.null(offset)) offset <- 0 * counts
  if (NCOL(offset) == 1) offset <- cbind(0, offset)
  again <- refit(x, counts, offset)

  probabilities <- with_reference(fit$fitted.values)
  # glm's log-likelihood may have a combinatorial constant, which the refit must have too.
  own_kernel <- if (is_glm) sum(counts * log(probabilities)) else loglik
  refit_loglik <- refit_loglik + again$kernel - own_kernel
  refit_rank <- refit_rank + again$rank
  collapsed <- !is_glm &&
    with(svd(fit$Hessian, 0, 0), sum(d > sqrt(.Machine$double.eps) * d[1])) < again$rank
  widths <- apply(x, 2, function(column) diff(range(0, column)))

  put(paste0("estimates", part), c(t(coef(fit)), again$estimates))
  put(paste0("errors", part), c(sqrt(abs(diag(vcov(fit)))), again$errors))
  put(paste0("probabilities", part), c(probabilities, again$probabilities))
  put(paste0("widths", part), rep(widths, ncol(counts) - 1))
  put(paste0("drift", part), again$drift)
  put(paste0("collapsed", part), collapsed)
}
put("loglik", c(loglik, loglik + refit_loglik))
put("aic", c(aic, 2 * refit_rank - 2 * (loglik + refit_loglik)))
