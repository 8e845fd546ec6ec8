topgan_add_tests(io_tests SOURCES files_test.cpp image_test.cpp LIBRARIES topgan_io)
