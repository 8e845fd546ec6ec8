add_library(topgan_pickles STATIC dialects.cpp pickled_model.cpp pytorch.cpp tensorflow.cpp)
target_link_libraries(topgan_pickles PUBLIC topgan_io PRIVATE topgan_stylegan2_shapes)
