find_package(JPEG REQUIRED)
topgan_add_tests(io_tests SOURCES dataset_test.cpp files_test.cpp image_test.cpp
                 LIBRARIES topgan_io JPEG::JPEG PkgConfig::libzip)
