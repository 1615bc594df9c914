add_dependencies(ptrail-test-support ptrail-emulator)
target_compile_definitions(ptrail-test-support PUBLIC EMULATOR_PATH="$<TARGET_FILE:ptrail-emulator>")

add_executable(ptrail-record record.c)
target_link_libraries(ptrail-record PRIVATE ptrail-test-support)
set_target_properties(ptrail-record PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

# These are built apart from the project's flags, as the emulator cannot run sanitizers.
function(add_traced_program name source test)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${program}
    COMMAND ${CMAKE_C_COMPILER} ${CMAKE_CURRENT_SOURCE_DIR}/programs/${source} ${ARGN} -o ${program}
    DEPENDS programs/${source}
    VERBATIM)
  add_custom_target(${name}-program DEPENDS ${program})
  add_dependencies(${test} ${name}-program)
  string(TOUPPER ${name} macro)
  target_compile_definitions(${test} PRIVATE ${macro}_PATH="${program}")
endfunction()

add_traced_program(gauntlet gauntlet.c emulator_test
  -O1 -static -nostdlib -fno-pie -fno-stack-protector -mno-red-zone)
target_sources(emulator_test PRIVATE single_step.c)
add_traced_program(scenes scenes.c scenes_test
  -O1 -no-pie -pthread -lm -Wl,--section-start=.marks=0x20000000)
add_traced_program(sanitized scenes.c scenes_test -pthread -lm -fsanitize=address)
