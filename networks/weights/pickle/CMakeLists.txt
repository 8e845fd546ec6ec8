add_library(topgan_pickles STATIC dialects.cpp layout.cpp pickled_model.cpp pytorch.cpp tensorflow.cpp)
target_link_libraries(topgan_pickles PUBLIC topgan_io)
