add_dependencies(ptrail-test-support ptrail-qemu ptrail-emulator)
target_compile_definitions(ptrail-test-support PUBLIC
  EMULATOR_PATH="$<TARGET_FILE:ptrail-emulator>"
  QEMU_PLUGIN_PATH="$<TARGET_FILE:ptrail-qemu>")

add_executable(ptrail-record record.c)
target_link_libraries(ptrail-record PRIVATE ptrail-test-support)
set_target_properties(ptrail-record PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

# It is built apart from the project's flags, as sanitizers would need a libc.
set(gauntlet ${CMAKE_CURRENT_BINARY_DIR}/gauntlet)
add_custom_command(OUTPUT ${gauntlet}
  COMMAND ${CMAKE_C_COMPILER} -O1 -static -nostdlib -fno-pie -fno-stack-protector -mno-red-zone
    ${CMAKE_CURRENT_SOURCE_DIR}/programs/gauntlet.c -o ${gauntlet}
  DEPENDS programs/gauntlet.c
  VERBATIM)
add_custom_target(gauntlet-program DEPENDS ${gauntlet})
add_dependencies(emulator_test gauntlet-program)
target_sources(emulator_test PRIVATE single_step.c)
target_compile_definitions(emulator_test PRIVATE GAUNTLET_PATH="${gauntlet}")
