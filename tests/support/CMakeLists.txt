add_library(topgan_test_support STATIC cluster.cpp files.cpp process.cpp)
target_link_libraries(topgan_test_support PUBLIC topgan_base GTest::gtest)
target_compile_definitions(topgan_test_support PRIVATE TOPGAN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_source_files_properties(cluster.cpp PROPERTIES COMPILE_DEFINITIONS TOPGAN_TORCH_ROOT="${TORCH_ROOT}")

add_library(topgan_tensor_support STATIC tensors.cpp)
target_link_libraries(topgan_tensor_support PUBLIC topgan_test_support topgan_io topgan_ops)
topgan_use_libtorch(topgan_tensor_support)
