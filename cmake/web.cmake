# The files of the topology page are listed for api/page_files.c, which embeds them.
set(folder ${PROJECT_SOURCE_DIR}/api/web)
set(listing ${PROJECT_BINARY_DIR}/web_files.inc)
file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.html ${folder}/*.css ${folder}/*.js ${folder}/*.svg)
set(rows "")
foreach(source ${sources})
    get_filename_component(name ${source} NAME)
    string(MAKE_C_IDENTIFIER web_${name} symbol)
    string(APPEND rows "WEB_FILE(${symbol}, \"${name}\", \"${source}\")\n")
endforeach()
file(CONFIGURE OUTPUT ${listing} CONTENT "${rows}")
set_source_files_properties(api/page_files.c PROPERTIES OBJECT_DEPENDS "${sources}"
                            COMPILE_DEFINITIONS WEB_FILES="${listing}")
