topgan_add_tests(data_tests LIBTORCH SOURCES data_test.cpp LIBRARIES topgan_data)
