topgan_add_tests(weights_tests LIBTORCH SOURCES model_file_test.cpp snapshot_test.cpp LIBRARIES topgan_weights)
target_compile_definitions(weights_tests PRIVATE TOPGAN_TORCH_ROOT="${TORCH_ROOT}")
