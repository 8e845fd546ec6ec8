topgan_add_tests(base_tests SOURCES image_spec_test.cpp printable_test.cpp progress_bar_test.cpp random_test.cpp
                 LIBRARIES topgan_base)
