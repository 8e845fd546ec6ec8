topgan_add_tests(cli_tests SOURCES command_test.cpp LIBRARIES topgan_cli)

topgan_add_tests(dataset_tool_tests SOURCES dataset_tool_test.cpp LIBRARIES topgan_dataset)
add_dependencies(dataset_tool_tests dataset_tool)
target_compile_definitions(dataset_tool_tests PRIVATE TOPGAN_DATASET_TOOL="$<TARGET_FILE:dataset_tool>")

add_library(cloud_drive MODULE cloud_drive.cpp)
target_link_libraries(cloud_drive PRIVATE topgan_settings)
add_library(full_disk MODULE full_disk.cpp)
target_link_libraries(full_disk PRIVATE topgan_settings)
add_executable(faulty_train faulty_train.cpp)
target_link_libraries(faulty_train PRIVATE topgan_cli topgan_job)
topgan_use_libtorch(faulty_train)

add_library(topgan_train_fixture STATIC train_fixture.cpp)
target_link_libraries(topgan_train_fixture PUBLIC topgan_io topgan_test_support nlohmann_json::nlohmann_json)
target_compile_definitions(topgan_train_fixture PUBLIC TOPGAN_TRAIN="$<TARGET_FILE:train>"
                           TOPGAN_CALC_METRICS="$<TARGET_FILE:calc_metrics>")

topgan_add_tests(train_tests SOURCES auto_resume_test.cpp cluster_train_test.cpp faults_test.cpp
                 fine_tuning_test.cpp learning_test.cpp pictures_and_labels_test.cpp private_cache_test.cpp
                 private_paths_test.cpp released_snapshots_test.cpp rendezvous_test.cpp run_folder_test.cpp
                 train_test.cpp
                 LIBRARIES topgan_train_fixture)
add_dependencies(train_tests calc_metrics cloud_drive convert faulty_train full_disk generate train)
target_compile_definitions(train_tests PRIVATE
  TOPGAN_CONVERT="$<TARGET_FILE:convert>" TOPGAN_GENERATE="$<TARGET_FILE:generate>"
  TOPGAN_FAULTY_TRAIN="$<TARGET_FILE:faulty_train>" TOPGAN_CLOUD_DRIVE="$<TARGET_FILE:cloud_drive>"
  TOPGAN_FULL_DISK="$<TARGET_FILE:full_disk>")
topgan_compile_together(train_tests)

set(generator_tools apply_factor blend_models closed_form_factorization export_weights fetch_pretrained generate
    projector style_mixing)
topgan_add_tests(generator_tools_tests LIBTORCH
                 SOURCES fetch_pretrained_test.cpp finishing_test.cpp generate_test.cpp model_tools_test.cpp
                 other_shapes_test.cpp projector_test.cpp writing_files_test.cpp
                 LIBRARIES topgan_inference topgan_tiny_networks topgan_train_fixture)
add_dependencies(generator_tools_tests ${generator_tools} calc_metrics convert dataset_tool report train)
target_compile_definitions(generator_tools_tests PRIVATE TOPGAN_COMMANDS="$<TARGET_FILE_DIR:generate>")
topgan_compile_together(generator_tools_tests)

if(TARGET explore)
  topgan_add_tests(render_queue_tests SOURCES render_queue_test.cpp LIBRARIES topgan_web)
  topgan_add_python_test(ExploreServer explore_test.py)
  topgan_add_python_test(ExplorePage explore_test.py)
endif()
