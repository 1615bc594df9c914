# The program `ptrail`. It finds the plug-in beside itself in a build, and relative to itself once
# it is installed.
file(GLOB launcher_sources CONFIGURE_DEPENDS *.c)
add_executable(ptrail-launcher ${launcher_sources})
set_target_properties(ptrail-launcher PROPERTIES
  OUTPUT_NAME ptrail RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
file(RELATIVE_PATH plugin_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/ptrail)
target_compile_definitions(ptrail-launcher PRIVATE PTRAIL_VERSION="${PROJECT_VERSION}"
  PTRAIL_INSTALLED_PLUGIN_FOLDER="${plugin_from_bin}"
  PTRAIL_LLDB_FOLDER="${LLDB_ROOT}/bin" PTRAIL_LLDB_MAJOR="${LLDB_MAJOR}")
target_link_libraries(ptrail-launcher PRIVATE ptrail-commands)
target_link_options(ptrail-launcher PRIVATE LINKER:--gc-sections,--as-needed)

add_dependencies(product ptrail-launcher)
install(TARGETS ptrail-launcher)
install(FILES ptrail.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
