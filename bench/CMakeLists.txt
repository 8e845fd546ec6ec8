find_package(benchmark REQUIRED)

add_executable(bench harness.cpp iterations.cpp loader.cpp main.cpp ops.cpp profile.cpp)
target_link_libraries(bench PRIVATE topgan_cli topgan_data topgan_launch topgan_training benchmark::benchmark)
topgan_use_libtorch(bench)
topgan_compile_together(bench)

add_executable(gaussians studies/gaussians.cpp)
target_link_libraries(gaussians PRIVATE topgan_cli topgan_training)
topgan_use_libtorch(gaussians)
