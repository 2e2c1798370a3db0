# The Python host of custom modules is zipped, and agent/custom/host.c embeds the archive.
set(folder ${PROJECT_SOURCE_DIR}/agent/custom/python)
set(archive ${PROJECT_BINARY_DIR}/python_host.zip)
file(GLOB_RECURSE members CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*.py)
list(TRANSFORM members PREPEND ${folder}/ OUTPUT_VARIABLE sources)
add_custom_command(OUTPUT ${archive} DEPENDS ${sources} WORKING_DIRECTORY ${folder} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E tar cf ${archive} --format=zip
                           "--mtime=2000-01-02 00:00:00 UTC" ${members})
set_source_files_properties(agent/custom/host.c PROPERTIES OBJECT_DEPENDS ${archive}
                            COMPILE_DEFINITIONS PYTHON_HOST_ZIP="${archive}")
