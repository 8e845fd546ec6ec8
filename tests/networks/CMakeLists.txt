add_subdirectory(pickle)
