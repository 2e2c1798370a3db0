# What is installed, in two components. `core` claims no path of Salt's, Ansible's or Puppet's, and
# `salt` adds Salt's names for the commands, their pages and their units.
set(salt_names ${names})
list(FILTER salt_names INCLUDE REGEX "^salt")
set(made ${PROJECT_BINARY_DIR}/install)
set(data ${CMAKE_INSTALL_DATADIR})

function(install_link target folder name component)
    file(MAKE_DIRECTORY ${made}/links/${folder})
    file(CREATE_LINK ${target} ${made}/links/${folder}/${name} SYMBOLIC)
    install(FILES ${made}/links/${folder}/${name} DESTINATION ${folder} COMPONENT ${component})
endfunction()

# Each component's script completes only its own names, so that a real Salt keeps its completion.
function(install_completion script folder name component)
    set(source ${PROJECT_SOURCE_DIR}/deploy/completion/${script})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    list(JOIN ARGN " " words)
    string(REGEX REPLACE "(#compdef|-F _mangrove) (\\\\\n|[^\n])*" "\\1 ${words}" text "${text}")
    file(WRITE ${made}/completion/${name} "${text}")
    install(FILES ${made}/completion/${name} DESTINATION ${folder} COMPONENT ${component})
endfunction()

add_executable(write-manual deploy/manual.c)
target_link_libraries(write-manual PRIVATE cli)
add_custom_target(manual ALL COMMAND ${CMAKE_COMMAND} -E rm -rf ${made}/man1
                  COMMAND write-manual ${made}/man1 VERBATIM)

install(TARGETS mangrove salt-api COMPONENT core)
install(DIRECTORY docs/ TYPE DOC COMPONENT core)
install(DIRECTORY conf/samples deploy/beside-salt deploy/logrotate DESTINATION ${data}/mangrove
        COMPONENT core)
install(DIRECTORY ${made}/man1 TYPE MAN COMPONENT core FILES_MATCHING PATTERN "mangrove*")
install(DIRECTORY ${made}/man1 TYPE MAN COMPONENT salt FILES_MATCHING PATTERN "salt*")

set(bash ${data}/bash-completion/completions)
install_completion(mangrove.bash ${bash} mangrove core mangrove)
install_completion(_mangrove ${data}/zsh/site-functions _mangrove core mangrove)
install_completion(_mangrove ${data}/zsh/site-functions _salt-mangrove salt ${salt_names})

foreach(name ${names})
    if(name IN_LIST salt_names)
        install_link(mangrove ${CMAKE_INSTALL_BINDIR} ${name} salt)
        install_completion(mangrove.bash ${bash} ${name} salt ${name})
    else() # Whoever wants these puts the folder on their PATH.
        install_link(../../../${CMAKE_INSTALL_BINDIR}/mangrove lib/mangrove/bin ${name} core)
    endif()
endforeach()

file(GLOB units CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/deploy/systemd
     deploy/systemd/mangrove-*.service)
foreach(unit ${units})
    install(FILES deploy/systemd/${unit} DESTINATION lib/systemd/system COMPONENT core)
    string(REPLACE mangrove- salt- alias ${unit})
    install_link(${unit} lib/systemd/system ${alias} salt)
endforeach()
