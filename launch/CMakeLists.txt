add_library(topgan_launch STATIC
  connection.cpp exit_reason.cpp gloo_backend.cpp hardware.cpp job.cpp launcher.cpp placement.cpp rank_info.cpp
  rendezvous.cpp signals.cpp status_page.cpp supervisor.cpp watchdog.cpp worker.cpp)
target_link_libraries(topgan_launch PUBLIC topgan_base)
topgan_use_libtorch(topgan_launch)
topgan_compile_together(topgan_launch)

# Empty stand-ins for the headers that ProcessGroupGloo.hpp includes and LibTorch lacks. See gloo_backend.cpp.
set(gloo_headers ${CMAKE_CURRENT_BINARY_DIR}/gloo_headers)
foreach(header algorithm common/error context rendezvous/store transport/device)
  file(CONFIGURE OUTPUT ${gloo_headers}/gloo/${header}.h CONTENT "")
endforeach()
set_source_files_properties(gloo_backend.cpp PROPERTIES INCLUDE_DIRECTORIES ${gloo_headers})

if(TOPGAN_WITH_CUDA)
  target_sources(topgan_launch PRIVATE nccl_backend.cpp)
  set_source_files_properties(hardware.cpp PROPERTIES
    COMPILE_DEFINITIONS "TOPGAN_CUDA_ARCHITECTURES=\"$<JOIN:${CMAKE_CUDA_ARCHITECTURES}, >\"")
endif()
