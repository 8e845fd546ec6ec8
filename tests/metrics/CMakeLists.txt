topgan_add_tests(metrics_tests LIBTORCH
                 SOURCES alpha_test.cpp commands_test.cpp equivariance_test.cpp evaluation_test.cpp
                         recipes_test.cpp scores_test.cpp
                 LIBRARIES topgan_job topgan_tensor_support topgan_tiny_networks topgan_train_fixture)
add_dependencies(metrics_tests topgan)
target_compile_definitions(metrics_tests PRIVATE TOPGAN_GENERATE="${PROJECT_BINARY_DIR}/bin/generate")
topgan_compile_together(metrics_tests)
