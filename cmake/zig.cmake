# A toolchain file: Clang and each system's headers, from the PyPI package ziglang.
#
# ZIG_TARGET is x86_64-windows-gnu (the default), x86_64-macos.11.0 or aarch64-macos.11.0. A named
# target means its baseline CPU, not that of the building machine.

set(ZIG_TARGET x86_64-windows-gnu CACHE STRING "What to build for")
set(Python_EXECUTABLE python CACHE FILEPATH "A Python that has ziglang")
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG_TARGET ZIG)
if(NOT ZIG)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import ziglang; print(ziglang.__path__[0])"
        OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    find_program(ZIG zig PATHS "${folder}" NO_DEFAULT_PATH REQUIRED)
endif()

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
if(ZIG_TARGET MATCHES macos)
    set(CMAKE_SYSTEM_NAME Darwin)
    set(CMAKE_INSTALL_NAME_TOOL install_name_tool) # CMake wants a name, which no build runs
elseif(NOT CMAKE_HOST_WIN32)
    set(CMAKE_SYSTEM_NAME Windows)
endif()

set(CMAKE_C_COMPILER ${ZIG} cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${ZIG_TARGET})
set(CMAKE_ASM_COMPILER ${CMAKE_C_COMPILER})
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF) # Zig's linker has no --dependency-file
set(CMAKE_AR ${ZIG} CACHE FILEPATH "")
set(CMAKE_C_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar rcs <TARGET> <OBJECTS>")
set(CMAKE_CXX_CREATE_STATIC_LIBRARY ${CMAKE_C_CREATE_STATIC_LIBRARY})
