# A small fit in base R, timed as a whole process: Rscript script.R DATA
table <- coef(summary(lm(y ~ ., read.csv(commandArgs(trailingOnly = TRUE)))))
rows <- sprintf('{"term": "%s", "estimate": %.17g}', rownames(table), table[, "Estimate"])
cat('{"coefficients": [', paste(rows, collapse = ", "), "]}")
