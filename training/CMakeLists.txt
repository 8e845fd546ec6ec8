add_library(topgan_training STATIC
  augment.cpp augment_spec.cpp draws.cpp lecam.cpp loop_context.cpp losses.cpp optimiser.cpp passes.cpp replayer.cpp
  statistics.cpp tally.cpp topk.cpp trainer.cpp)
target_link_libraries(topgan_training PUBLIC topgan_networks)
topgan_use_libtorch(topgan_training)
topgan_compile_together(topgan_training)

add_subdirectory(data)
add_subdirectory(report)
add_subdirectory(run)
