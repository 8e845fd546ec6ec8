# A program of its own, because the stand-in takes CUDA's place as the process's accelerator.
topgan_add_tests(accelerator_tests LIBTORCH
  SOURCES counts_test.cpp inference_test.cpp iteration_test.cpp run_test.cpp stand_in_test.cpp
  LIBRARIES topgan_cli topgan_emulator topgan_inference topgan_job topgan_tensor_support
            topgan_tiny_networks topgan_train_fixture topgan_workloads)
