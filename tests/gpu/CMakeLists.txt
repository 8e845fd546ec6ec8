# ./run gpu-check runs these, so ctest does not.
add_executable(gpu_tests on_device_test.cpp)
target_link_libraries(gpu_tests PRIVATE topgan_metrics topgan_tensor_support topgan_tiny_networks
                      topgan_train_fixture GTest::gmock GTest::gtest_main)
topgan_use_libtorch(gpu_tests)
add_dependencies(gpu_tests calc_metrics train)

add_custom_target(gpu_check_programs)
add_dependencies(gpu_check_programs bench gpu_tests networks_tests ops_device_tests training_tests)
