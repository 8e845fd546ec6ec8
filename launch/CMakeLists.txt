add_library(topgan_launch STATIC
  board.cpp child.cpp cluster.cpp cluster_job.cpp connection.cpp ending.cpp gloo_backend.cpp hardware.cpp
  job.cpp launcher.cpp meeting.cpp placement.cpp signals.cpp slurm_task.cpp watchdog.cpp worker.cpp)
target_link_libraries(topgan_launch PUBLIC topgan_base)
topgan_use_libtorch(topgan_launch)
topgan_compile_together(topgan_launch)

# LibTorch contains Gloo but ships none of its headers, five of which ProcessGroupGloo.hpp includes.
set(gloo_headers ${CMAKE_CURRENT_BINARY_DIR}/gloo_headers)
foreach(header algorithm common/error context rendezvous/store transport/device)
  file(CONFIGURE OUTPUT ${gloo_headers}/gloo/${header}.h CONTENT "#include \"launch/gloo_declarations.h\"\n")
endforeach()
set_source_files_properties(gloo_backend.cpp PROPERTIES INCLUDE_DIRECTORIES ${gloo_headers})

if(TOPGAN_WITH_CUDA)
  target_sources(topgan_launch PRIVATE nccl_backend.cpp)
  set_source_files_properties(hardware.cpp PROPERTIES
    COMPILE_DEFINITIONS "TOPGAN_CUDA_ARCHITECTURES=\"$<JOIN:${CMAKE_CUDA_ARCHITECTURES}, >\"")
endif()
