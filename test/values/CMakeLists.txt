# It is built apart from the project's flags, as the emulator cannot run a sanitizer's runtime.
set(changes ${CMAKE_CURRENT_BINARY_DIR}/changes)
add_custom_command(OUTPUT ${changes}
  COMMAND ${CMAKE_C_COMPILER} -O2 -g -mcx16 -pthread ${CMAKE_CURRENT_SOURCE_DIR}/programs/changes.c
    -o ${changes}
  DEPENDS programs/changes.c expectations.h
  VERBATIM)
add_custom_target(changes-program DEPENDS ${changes})
add_dependencies(values_test changes-program)
target_compile_definitions(values_test PRIVATE CHANGES_PATH="${changes}")

target_sources(values_allocation_test PRIVATE sample_log.c)
target_sources(values_fuzzer PRIVATE sample_log.c)
