add_dependencies(ptrail-test-support ptrail-qemu)
target_compile_definitions(ptrail-test-support PRIVATE
  QEMU_PLUGIN_PATH="$<TARGET_FILE:ptrail-qemu>")

add_executable(ptrail-record record.c)
target_link_libraries(ptrail-record PRIVATE ptrail-test-support ptrail-commands)
set_target_properties(ptrail-record PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
