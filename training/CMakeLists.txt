add_library(topgan_training STATIC
  augment.cpp augment_spec.cpp draws.cpp lecam.cpp loop_context.cpp losses.cpp optimiser.cpp passes.cpp replayer.cpp
  statistics.cpp tally.cpp topk.cpp trainer.cpp)
target_link_libraries(topgan_training PUBLIC topgan_networks)
topgan_use_libtorch(topgan_training)
topgan_compile_together(topgan_training)

add_subdirectory(data)
add_subdirectory(report)

# All that lies between the flags of `train` and the trainer.
set(options batch_split flags_json presets recipe_of settings train_flags)
set(run checkpoints compute console data_opener disk_use earlier_runs event_log file_lock grid health interruptions
  log_file logs metric_choice plan planner replicas reporter run_folder saved_state score_files scorer summary)
list(TRANSFORM options REPLACE ".+" "options/\\0.cpp")
list(TRANSFORM run REPLACE ".+" "run/\\0.cpp")
add_library(topgan_run STATIC job.cpp loop.cpp worker.cpp ${options} ${run})
target_link_libraries(topgan_run PUBLIC topgan_training topgan_data topgan_metrics topgan_report topgan_weights topgan_launch)
topgan_use_libtorch(topgan_run)
topgan_compile_together(topgan_run)
