topgan_add_tests(inference_tests LIBTORCH
                 SOURCES animation_test.cpp canvas_test.cpp exchanged_files_test.cpp sampler_test.cpp
                 LIBRARIES topgan_inference)
topgan_compile_together(inference_tests)
