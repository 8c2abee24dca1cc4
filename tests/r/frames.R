# Writes the data frames that the reader of RDS files is tested on: Rscript tests/r/frames.R tests/data/formats
folder <- commandArgs(trailingOnly = TRUE)[1]
frame <- data.frame(
  count = c(3L, NA), mass = c(0.1, NaN), group = factor(c("2", "1"), levels = c("2", "1")), code = c("NA", "é"),
  ok = c(TRUE, NA), day = as.Date(c("1969-12-31", NA)), time = as.POSIXct(c("2024-02-29 09:30:00.25", NA), tz = "UTC"),
  wait = as.difftime(c(1.5, 2), units = "hours"), row.names = c("first", "second")
)
saveRDS(frame, file.path(folder, "frame.rds"))
frame$count <- structure(c(1, 99), na_values = 99, class = "haven_labelled_spss")
saveRDS(frame, file.path(folder, "labelled.rds"))
