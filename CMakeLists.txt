cmake_minimum_required(VERSION 3.18)
project(mangrove VERSION 0.1.0 LANGUAGES C)

option(MANGROVE_TESTS "Build the unit tests and test tools" OFF)
option(MANGROVE_SANITIZE "Build with ASan and UBSan" OFF)
option(MANGROVE_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(GNUInstallDirs)
include(cmake/flags.cmake)
include(cmake/layers.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(archive REQUIRED libarchive>=3.4) # Headers only, like the next.
pkg_check_modules(curl REQUIRED libcurl) # Headers only: it is loaded on first use.
pkg_check_modules(event REQUIRED IMPORTED_TARGET libevent_core)
pkg_check_modules(http REQUIRED IMPORTED_TARGET libevent_extra libevent_openssl openssl libcrypt)
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(pq REQUIRED libpq) # Headers only.
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(zmq REQUIRED IMPORTED_TARGET libzmq>=4.3.3)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_search_module(msgpack REQUIRED IMPORTED_TARGET msgpack-c msgpack)
if(MANGROVE_TESTS)
    pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
    enable_testing()
endif()

# Each layer links only to those above it in this list.
add_layer(base PkgConfig::sodium PkgConfig::msgpack PkgConfig::jansson PkgConfig::pcre2 m
          ${CMAKE_DL_LIBS})
add_layer(conf base PkgConfig::yaml)
add_layer(proto base PkgConfig::zstd)
add_layer(topology proto)
add_layer(render topology conf)
add_layer(agent render)
target_include_directories(agent SYSTEM PRIVATE ${archive_INCLUDE_DIRS} ${curl_INCLUDE_DIRS})
add_layer(router agent PkgConfig::event Threads::Threads)
target_include_directories(router SYSTEM PUBLIC ${sqlite_INCLUDE_DIRS} ${zmq_INCLUDE_DIRS})
add_layer(ops router)
target_include_directories(ops SYSTEM PRIVATE ${pq_INCLUDE_DIRS})
add_layer(api ops PkgConfig::http pam)
set(cli_test_libraries ops_testing)
add_layer(cli ops)

# One executable, and a relative link to it under each of Salt's names.
set(bin ${PROJECT_BINARY_DIR}/bin)
add_executable(mangrove cli/main.c)
target_link_libraries(mangrove PRIVATE cli)
set_target_properties(mangrove PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${bin})
set(names salt salt-call salt-cp salt-key salt-run salt-ssh salt-master salt-minion salt-syndic salt-api puppet
          ansible ansible-playbook)
foreach(name ${names})
    add_custom_command(TARGET mangrove POST_BUILD
                       COMMAND ${CMAKE_COMMAND} -E create_symlink mangrove ${bin}/${name})
endforeach()

# The API has an executable of its own, so that no other command loads OpenSSL or PAM.
add_executable(salt-api cli/salt_api/main.c)
target_link_libraries(salt-api PRIVATE cli api)
set_target_properties(salt-api PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${bin} OUTPUT_NAME mangrove-api)
add_dependencies(salt-api mangrove)

include(cmake/install.cmake)

if(MANGROVE_TESTS)
    add_test(NAME conf_reference_is_current COMMAND conf_tool_reference check ${PROJECT_SOURCE_DIR})
endif()
include(cmake/python_host.cmake)
include(cmake/reference.cmake)
include(cmake/simulator.cmake)
include(cmake/web.cmake)
add_subdirectory(bench)
