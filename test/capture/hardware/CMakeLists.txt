# The hardware recorder: against a stand-in for the driver, the real kernel, and real Intel PT.
add_library(intel-pt-stand-in SHARED stand_in.c)
target_include_directories(intel-pt-stand-in PRIVATE ../..)
target_link_libraries(intel-pt-stand-in PRIVATE ${IPT_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(intel-pt-stand-in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(tracee STATIC tracee.c)
target_link_libraries(tracee PUBLIC ptrail-test-support)

foreach(test hardware_test hardware_cpus_test recorders_allocation_test)
  target_link_libraries(${test} PRIVATE tracee intel-pt-stand-in)
endforeach()
foreach(test perf_kernel_test perf_clock_test real_intel_pt_test)
  target_link_libraries(${test} PRIVATE tracee)
endforeach()
