add_subdirectory(pickle)

add_library(topgan_checkpoint STATIC adapted_weights.cpp model.cpp model_file.cpp snapshot.cpp tensor_bytes.cpp transfer.cpp)
target_link_libraries(topgan_checkpoint PUBLIC topgan_network_factory PRIVATE topgan_pickles)
topgan_use_libtorch(topgan_checkpoint)
topgan_compile_together(topgan_checkpoint)
