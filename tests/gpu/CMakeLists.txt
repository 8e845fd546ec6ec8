# ./run gpu-check runs these, so ctest does not.
add_executable(gpu_tests iteration_test.cpp on_device_test.cpp)
target_link_libraries(gpu_tests PRIVATE topgan_launch topgan_metrics topgan_tensor_support topgan_tiny_networks
                      topgan_train_fixture topgan_training GTest::gmock GTest::gtest_main)
topgan_use_libtorch(gpu_tests)
topgan_compile_together(gpu_tests)
add_dependencies(gpu_tests calc_metrics train)

add_custom_target(gpu_check_programs)
add_dependencies(gpu_check_programs bench gpu_tests networks_tests ops_device_tests training_tests)

add_test(NAME GpuCheck.GivesTrueVerdicts COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_test.py)
# The check and the pack work from build/ only.
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build")
  add_test(NAME GpuPack.RunsWithoutTheCheckout COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/pack_test.py)
  set_tests_properties(GpuPack.RunsWithoutTheCheckout PROPERTIES LABELS slow TIMEOUT 1800)
endif()
