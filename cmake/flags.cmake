# Warnings, hardening and sanitizers, the same for every target.
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1") # Assertions stay on: they guard invariants, not speed.

add_compile_definitions(_GNU_SOURCE MANGROVE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wformat-security -fPIE -fstack-protector-strong -fstack-clash-protection)
add_link_options(-pie LINKER:--as-needed,-z,relro,-z,now,-z,noexecstack)

if(MANGROVE_SANITIZE OR MANGROVE_FUZZ)
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
    # GCC's shared UBSan ignores log_path beside ASan, so a worker's report would be lost.
    add_link_options("$<$<C_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
else()
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
if(MANGROVE_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_program(CCACHE ccache)
if(CCACHE)
    set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CCACHE})
endif()
