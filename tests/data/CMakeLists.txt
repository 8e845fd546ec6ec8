topgan_add_tests(dataset_tests SOURCES dataset_test.cpp deep_test.cpp labels_test.cpp
                 LIBRARIES topgan_dataset PkgConfig::io_libraries)
topgan_add_tests(data_tests LIBTORCH SOURCES data_test.cpp LIBRARIES topgan_data)
