topgan_add_tests(base_tests SOURCES random_test.cpp LIBRARIES topgan_base)
