# The swarm is for operators too. The peers' programs need libnats, which `make bench` installs.
add_executable(mangrove-swarm swarm/main.c swarm/likeness.c swarm/linked.c swarm/simulated.c)
target_link_libraries(mangrove-swarm PRIVATE router)
# A simulated relay is a real one up to the point where it would pass a job to its children.
target_link_options(mangrove-swarm PRIVATE LINKER:--wrap=core_from_parent)
set_target_properties(mangrove-swarm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS mangrove-swarm)

pkg_check_modules(nats QUIET IMPORTED_TARGET libnats)
if(nats_FOUND)
    add_library(signed_ping OBJECT peers/signed_ping.c)
    target_include_directories(signed_ping PUBLIC ${PROJECT_SOURCE_DIR})
    add_executable(floor-peer peers/floor.c)
    target_link_libraries(floor-peer PRIVATE signed_ping PkgConfig::zmq PkgConfig::sodium)
    add_executable(nats-peer peers/nats.c)
    target_link_libraries(nats-peer PRIVATE signed_ping PkgConfig::nats PkgConfig::sodium)
endif()
