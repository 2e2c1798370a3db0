# docs/functions.md comes from the tables: the target `reference` rewrites it, and a test checks it.
if(MANGROVE_TESTS)
    set(page ${PROJECT_SOURCE_DIR}/docs/functions.md)
    add_custom_target(reference COMMAND agent_tool_reference write ${page} VERBATIM)
    add_test(NAME reference_is_current COMMAND agent_tool_reference check ${page})
endif()
