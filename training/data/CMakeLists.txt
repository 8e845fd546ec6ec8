add_library(topgan_data STATIC batch_loader.cpp demo_set.cpp training_set.cpp)
target_link_libraries(topgan_data PUBLIC topgan_io)
topgan_use_libtorch(topgan_data)
