# The plug-in looks for the module in this folder beside itself.
foreach(file __init__.py py.typed)
  configure_file(ptrail/${file} ${PROJECT_BINARY_DIR}/ptrail-python/ptrail/${file} COPYONLY)
endforeach()
install(DIRECTORY ptrail DESTINATION ${PTRAIL_PLUGIN_DIR}/ptrail-python PATTERN __pycache__ EXCLUDE)
