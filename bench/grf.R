# grf at its defaults, for causal.py: effects and their variances for the rows of a second file.
paths <- commandArgs(TRUE)
train <- as.matrix(read.csv(paths[1], header = FALSE))
test <- as.matrix(read.csv(paths[2], header = FALSE))
X <- train[, seq_len(ncol(test))]
forest <- grf::causal_forest(X, train[, ncol(X) + 1], train[, ncol(X) + 2], seed = 1)
found <- predict(forest, test, estimate.variance = TRUE)
write.table(found[, 1:2], stdout(), row.names = FALSE, col.names = FALSE)
