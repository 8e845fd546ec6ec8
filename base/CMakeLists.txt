add_library(topgan_base STATIC
  flags.cpp home.cpp invocation.cpp machine.cpp progress_bar.cpp random.cpp seeded_normals.cpp text.cpp)
target_link_libraries(topgan_base PUBLIC topgan_settings)
