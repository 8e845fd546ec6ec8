add_library(topgan_training STATIC
  augment.cpp augment_spec.cpp draws.cpp lecam.cpp loop_context.cpp losses.cpp optimiser.cpp passes.cpp replayer.cpp
  statistics.cpp tally.cpp topk.cpp trainer.cpp)
target_link_libraries(topgan_training PUBLIC topgan_networks)
topgan_use_libtorch(topgan_training)
topgan_compile_together(topgan_training)

add_subdirectory(data)
add_subdirectory(report)

# All that lies between the flags of `train` and the trainer.
set(options batch_split flags_json memory_need presets recipe_of settings train_flags unapplied)
set(run checkpoints compute console data_opener disk_use earlier_runs environment event_log file_lock grid health
  held_folder interruptions log_file logs metric_choice output_folder plan planner replicas reporter run_folder
  run_model saved_state score_files scorer summary terminal)
list(TRANSFORM options REPLACE ".+" "options/\\0.cpp")
list(TRANSFORM run REPLACE ".+" "run/\\0.cpp")
set(release ${CMAKE_CURRENT_BINARY_DIR}/release.cpp)
add_custom_target(topgan_find_commit BYPRODUCTS ${release} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION} -DOUTPUT=${release}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/run/release.cmake)
set_property(SOURCE ${release} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
add_library(topgan_run STATIC job.cpp loop.cpp worker.cpp ${options} ${run} ${release})
add_dependencies(topgan_run topgan_find_commit)
target_link_libraries(topgan_run PUBLIC topgan_training topgan_data topgan_metrics topgan_report topgan_weights topgan_launch)
topgan_use_libtorch(topgan_run)
topgan_compile_together(topgan_run APART ${release})
