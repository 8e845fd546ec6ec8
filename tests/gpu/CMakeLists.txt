# ./run gpu-check runs these, so ctest does not.
add_executable(gpu_tests on_device_test.cpp)
target_link_libraries(gpu_tests PRIVATE topgan_metrics topgan_tensor_support topgan_tiny_networks
                      topgan_train_fixture GTest::gmock GTest::gtest_main)
topgan_use_libtorch(gpu_tests)
add_dependencies(gpu_tests calc_metrics train)
