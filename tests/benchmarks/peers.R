# Rscript peers.R TASK FOLDER ARGUMENT...
# Reads FOLDER/input.csv. Prints the seconds taken, then the task's own numbers.
arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[2]
settings <- as.numeric(arguments[-(1:2)])
read_matrix <- function(name) unname(as.matrix(read.csv(file.path(folder, name), header = FALSE)))
X <- read_matrix("input.csv")
set.seed(1)

mash_data <- function(table, rho = 0) {
  size <- ncol(table) / 2
  estimates <- table[, 1:size]
  errors <- table[, size + 1:size]
  errors[is.na(estimates)] <- NA
  mashr::mash_set_data(estimates, errors, V = rho + (1 - rho) * diag(size))
}
save_posterior <- function(fit) {
  both <- cbind(fit$result$PosteriorMean, fit$result$lfsr)
  write.table(both, file.path(folder, "output.csv"), sep = ",", row.names = FALSE, col.names = FALSE)
}

# Each task returns its numbers, and may leave untimed work for afterwards.
tasks <- list(
  poLCA = list(package = "poLCA", run = function(k, starts) {
    frame <- as.data.frame(X + 1)
    items <- as.formula(paste0("cbind(", paste(names(frame), collapse = ","), ") ~ 1"))
    poLCA::poLCA(items, frame, nclass = k, nrep = starts, tol = 1e-4, maxiter = 5000,
                 na.rm = FALSE, calc.se = FALSE, verbose = FALSE)$llik
  }),
  mixtools = list(package = "mixtools", run = function(k, starts) {
    counts <- cbind(X[, 1], X[, 2] - X[, 1])
    max(replicate(starts, tryCatch(mixtools::multmixEM(counts, k = k)$loglik, error = function(e) -Inf)))
  }),
  flexmix = list(package = "flexmix", run = function(k) {
    frame <- data.frame(successes = X[, 1], failures = X[, 2] - X[, 1])
    flexmix::flexmix(cbind(successes, failures) ~ 1, data = frame, k = k,
                     model = flexmix::FLXMRglm(family = "binomial"),
                     control = list(minprior = 0, tolerance = 1e-8, iter.max = 5000))@logLik
  }),
  mash = list(package = "mashr", run = function(rho) {
    data <- mash_data(X, rho)
    fit <- mashr::mash(data, mashr::cov_canonical(data), verbose = FALSE)
    afterwards <<- function() save_posterior(fit)
    fit$loglik
  }),
  mash_em = list(package = "mashr", run = function() {
    data <- mash_data(X)
    fit <- mashr::mash_estimate_corr_em(data, mashr::cov_canonical(data))$mash.model
    afterwards <<- function() save_posterior(fit)
    fit$loglik
  }),
  # Learns on the first half of the rows, and scores the second.
  mash_ed = list(package = "mashr", run = function(rho) {
    training <- seq_len(nrow(X) / 2)
    data <- mash_data(X[training, ], rho)
    strong <- mashr::get_significant_results(mashr::mash_1by1(data), 0.05)
    learned <- mashr::cov_ed(data, mashr::cov_pca(data, 5, strong), strong)
    fit <- mashr::mash(data, c(learned, mashr::cov_canonical(data)), outputlevel = 1, verbose = FALSE)
    afterwards <<- function() {
      held_out <- mashr::mash(mash_data(X[-training, ], rho), g = fit$fitted_g, fixg = TRUE, verbose = FALSE)
      save_posterior(held_out)
      held_out$loglik
    }
    NULL
  })
)

task <- tasks[[arguments[1]]]
invisible(suppressMessages(loadNamespace(task$package)))
afterwards <- function() NULL
began <- Sys.time()
invisible(capture.output(result <- do.call(task$run, as.list(settings))))
seconds <- as.numeric(Sys.time() - began, units = "secs")
cat("\n", format(c(seconds, result, afterwards()), digits = 15), "\n")
