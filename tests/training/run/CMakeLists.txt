topgan_add_tests(run_tests LIBTORCH SOURCES options_test.cpp watching_test.cpp LIBRARIES topgan_run)
topgan_compile_together(run_tests)
