add_library(topgan_metrics STATIC detector.cpp dinov2.cpp transformer.cpp)
target_link_libraries(topgan_metrics PUBLIC topgan_weights topgan_launch)
topgan_use_libtorch(topgan_metrics)
topgan_compile_together(topgan_metrics APART detector.cpp)
