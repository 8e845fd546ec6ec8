# All that lies between the flags of `train` and the trainer.
add_library(topgan_run STATIC
  ../job.cpp ../loop.cpp ../worker.cpp
  ../options/batch_split.cpp ../options/flags_json.cpp ../options/presets.cpp ../options/recipe_of.cpp
  ../options/settings.cpp ../options/train_flags.cpp
  checkpoints.cpp compute.cpp console.cpp data_opener.cpp disk_use.cpp earlier_runs.cpp event_log.cpp file_lock.cpp
  grid.cpp health.cpp interruptions.cpp log_file.cpp logs.cpp metric_choice.cpp plan.cpp planner.cpp replicas.cpp
  reporter.cpp run_folder.cpp saved_state.cpp score_files.cpp scorer.cpp summary.cpp)
target_link_libraries(topgan_run PUBLIC topgan_training topgan_data topgan_metrics topgan_report topgan_weights topgan_launch)
topgan_use_libtorch(topgan_run)
topgan_compile_together(topgan_run)
