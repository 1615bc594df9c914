# The C library, and what `cmake --install` and `cpack -G DEB` carry. Nothing installed records its
# prefix: the plug-in finds its companions beside itself, and the pkg-config file is relative.

add_library(ptrail-core SHARED $<TARGET_OBJECTS:ptrail-internal>)
target_link_libraries(ptrail-core PRIVATE ptrail-internal)
target_link_options(ptrail-core PRIVATE LINKER:--gc-sections,--as-needed,--no-undefined)
# The header shows structs to inline functions, so before 1.0 each minor version has its own ABI.
set_target_properties(ptrail-core PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_dependencies(product ptrail-core)
install(TARGETS ptrail-core)
install(FILES include/ptrail.h TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT ptrail-core.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@include_from_lib@

Name: ptrail-core
Description: Decodes Intel Processor Trace recordings
Version: @PROJECT_VERSION@
Libs: -L${libdir} -lptrail-core
Cflags: -I${includedir}
]])
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ptrail-core.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(NOT PTRAIL_LLDB)
  return()
endif()

# The plug-in does not link LLDB, and the emulator is static, so dpkg-shlibdeps sees neither.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "lldb-${LLDB_MAJOR}, valgrind")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The ptrail project")
set(CPACK_PACKAGE_DESCRIPTION [[
A plug-in that shows how a program got to where it is: every instruction, call
and line before a crash or a stop. It records on Intel PT hardware or in an
emulator, and opens perf.data files. The C library libptrail-core is included.
The emulator is a separate program that holds Valgrind's core, under the GPL.]])
set(CPACK_STRIP_FILES ON)
include(CPack)
