# Each line of the input is a season, a horizon and a series. Each line of the output is the seconds and the forecast.
suppressMessages(library(forecast))
invisible(forecast(nnetar(lynx), 1))
for (line in readLines("stdin")) {
  numbers <- as.numeric(strsplit(line, " ")[[1]])
  set.seed(0)
  start <- Sys.time()
  ahead <- forecast(nnetar(ts(numbers[-(1:2)], frequency = numbers[1])), numbers[2])$mean
  cat(as.numeric(Sys.time() - start, units = "secs"), format(ahead, digits = 12), "\n")
}
