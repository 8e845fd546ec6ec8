# Free of LibTorch, so that `dataset_tool` starts at once.
add_library(topgan_dataset STATIC
  catalogue.cpp classic_sets.cpp demo_set.cpp faults.cpp framing.cpp labels.cpp open_tree.cpp pack.cpp
  picture_cache.cpp pictures.cpp survey.cpp
  labels/class_names.cpp labels/classes.cpp labels/columns.cpp labels/json.cpp labels/picture_finder.cpp
  labels/picture_labels.cpp labels/readers.cpp labels/rows.cpp labels/subfolders.cpp labels/table.cpp)
target_link_libraries(topgan_dataset PUBLIC topgan_io PRIVATE PkgConfig::io_libraries)

if(TARGET topgan::libtorch)  # The fuzzers' build has none.
  add_library(topgan_data STATIC batch_loader.cpp training_set.cpp)
  target_link_libraries(topgan_data PUBLIC topgan_dataset)
  topgan_use_libtorch(topgan_data)
endif()
