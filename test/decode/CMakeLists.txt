# Writes a bundle from a trace script, for the tests of commands.
add_executable(script-to-bundle script_to_bundle.c)
target_link_libraries(script-to-bundle PRIVATE ptrail-test-support)

add_executable(run-trace-cases run_trace_cases.c)
target_link_libraries(run-trace-cases PRIVATE ptrail-test-support)
file(GLOB case_files CONFIGURE_DEPENDS *.cases)
foreach(file IN LISTS case_files)
  get_filename_component(name ${file} NAME_WE)
  add_test(NAME decode_${name} COMMAND run-trace-cases ${file})
endforeach()

# For the bench, which measures each workload with other packets too.
add_executable(rewrite-trace rewrite_trace.c)
target_link_libraries(rewrite-trace PRIVATE ptrail-test-support)
