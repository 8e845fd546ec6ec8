add_library(topgan_metrics INTERFACE)
