add_subdirectory(pickle)
topgan_add_tests(checkpoint_tests LIBTORCH SOURCES model_file_test.cpp snapshot_test.cpp LIBRARIES topgan_checkpoint)
target_compile_definitions(checkpoint_tests PRIVATE TOPGAN_TORCH_ROOT="${TORCH_ROOT}")
