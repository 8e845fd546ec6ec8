add_library(topgan_tiny_networks STATIC tiny_networks.cpp)
target_link_libraries(topgan_tiny_networks PUBLIC topgan_weights)
topgan_use_libtorch(topgan_tiny_networks)

topgan_add_tests(metrics_tests LIBTORCH SOURCES networks_test.cpp
                 LIBRARIES topgan_metrics topgan_tensor_support topgan_tiny_networks)
topgan_compile_together(metrics_tests)
