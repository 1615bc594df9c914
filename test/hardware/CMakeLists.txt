# The hardware recorder: against a stand-in for the driver, the real kernel, and real Intel PT.
add_library(intel-pt-stand-in SHARED stand_in.c)
target_include_directories(intel-pt-stand-in PRIVATE ..)
target_link_libraries(intel-pt-stand-in PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(intel-pt-stand-in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(tracee STATIC tracee.c)
target_link_libraries(tracee PUBLIC ptrail-test-support)

ptrail_add_unit_test(hardware_test.c tracee intel-pt-stand-in)
ptrail_add_unit_test(hardware_cpus_test.c tracee intel-pt-stand-in)
ptrail_add_unit_test(perf_kernel_test.c tracee)
ptrail_add_unit_test(perf_clock_test.c tracee)
ptrail_add_unit_test(real_intel_pt_test.c tracee)
target_link_libraries(recorders_test PRIVATE tracee intel-pt-stand-in) # in ../allocation
