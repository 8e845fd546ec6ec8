add_executable(replica_job replica_job.cpp)
target_link_libraries(replica_job PRIVATE topgan_training topgan_launch)
topgan_use_libtorch(replica_job)

topgan_add_tests(training_tests LIBTORCH SOURCES augment_test.cpp conformance_test.cpp golden_test.cpp
                 loop_test.cpp threads_test.cpp trainer_test.cpp LIBRARIES topgan_workloads topgan_training topgan_tensor_support
                 topgan_tiny_networks)
add_dependencies(training_tests replica_job)
topgan_compile_together(training_tests)
