# The commands, and their tables from tablegen/.
find_program(TABLEGEN llvm-tblgen HINTS ${LLDB_ROOT}/bin NO_CACHE REQUIRED)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

set(tablegen_dir ${PROJECT_SOURCE_DIR}/tablegen)
set(generated_dir ${PROJECT_BINARY_DIR}/generated)
set(tables ${generated_dir}/commands)
file(GLOB definitions CONFIGURE_DEPENDS ${tablegen_dir}/*.td)
set(ordered ${tablegen_dir}/schema.td ${definitions})
list(REMOVE_DUPLICATES ordered)
list(TRANSFORM ordered REPLACE "(.+)" "include \"\\1\"\n")
string(JOIN "" includes ${ordered})
file(CONFIGURE OUTPUT ${tables}/all.td CONTENT "${includes}" @ONLY)
add_custom_command(
  OUTPUT ${tables}/all.json
  BYPRODUCTS ${tables}/tables.h ${tables}/tables.c ${tables}/commands.md
  COMMAND ${TABLEGEN} --dump-json ${tables}/all.td -o ${tables}/all.json
  COMMAND Python3::Interpreter ${tablegen_dir}/generate.py ${tables}/all.json ${tables}
  DEPENDS ${definitions} ${tables}/all.td ${tablegen_dir}/generate.py
  VERBATIM)
add_custom_target(ptrail-tables DEPENDS ${tables}/all.json)
add_custom_target(manual
  COMMAND ${CMAKE_COMMAND} -E copy ${tables}/commands.md ${PROJECT_SOURCE_DIR}/docs/commands.md
  DEPENDS ptrail-tables
  VERBATIM)

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS *.c)
add_library(ptrail-commands STATIC ${command_sources} ${tables}/tables.c)
add_dependencies(ptrail-commands ptrail-tables)
target_include_directories(ptrail-commands PUBLIC ${generated_dir})
target_link_libraries(ptrail-commands PUBLIC ptrail-internal)
