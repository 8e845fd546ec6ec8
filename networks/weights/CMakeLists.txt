add_subdirectory(pickle)

add_library(topgan_weights STATIC arrays.cpp model.cpp model_file.cpp snapshot.cpp transfer.cpp)
target_link_libraries(topgan_weights PUBLIC topgan_networks topgan_io PRIVATE topgan_pickles)
topgan_use_libtorch(topgan_weights)
topgan_compile_together(topgan_weights)
