add_library(topgan_report INTERFACE)
