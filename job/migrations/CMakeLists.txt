# Free of LibTorch, since `report` needs it too.
add_library(topgan_migrations STATIC migrations.cpp)
target_link_libraries(topgan_migrations PUBLIC topgan_dataset)
