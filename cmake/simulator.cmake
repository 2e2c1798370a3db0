# The calls that tests stand in the way of, with no hook in the product.
if(MANGROVE_TESTS)
    # topology/tests/keys.c remembers the results of these.
    foreach(name key_verify key_to_link identity_sign identity_pair_key)
        target_link_options(topology_testing INTERFACE
                            LINKER:--wrap=${name},--undefined=__wrap_${name})
    endforeach()
    # topology/tests/sim_tamper.c takes these.
    foreach(target topology_test_sim topology_tool_sim)
        target_link_options(${target} PRIVATE
                            LINKER:--wrap=link_send,--wrap=link_forward,--wrap=randombytes_buf)
    endforeach()
    # The router's fuzzers take these.
    target_link_libraries(router_fuzz_exchange PRIVATE topology_testing)
    target_link_options(router_fuzz_exchange PRIVATE
                        LINKER:--wrap=background_start,--wrap=background_cancel,--wrap=spawn_self)
    target_link_options(router_fuzz_remote PRIVATE LINKER:--wrap=line_call)
endif()
