add_library(topgan_metrics STATIC
  detector.cpp dinov2.cpp evaluation.cpp extractor.cpp metric.cpp path_length.cpp pictures.cpp scores.cpp
  summaries.cpp team.cpp transformer.cpp)
target_link_libraries(topgan_metrics PUBLIC topgan_weights topgan_launch)
topgan_use_libtorch(topgan_metrics)
topgan_compile_together(topgan_metrics APART detector.cpp)
