cmake_minimum_required(VERSION 3.21)
project(voice_detect C CXX)

option(VD_WERROR "Treat warnings in voice-detect's own code as errors" OFF)
option(VD_TESTS "Build the example and the C tests" OFF)
set(VD_SANITIZE "" CACHE STRING "Sanitizers for voice-detect's own code, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
if(CMAKE_C_COMPILER_ID STREQUAL "MSVC")
    message(FATAL_ERROR "The kernels use the vector extension of GCC and Clang: use one of those.")
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POLICY_DEFAULT_CMP0063 NEW) # ggml's symbols are hidden too
find_package(Threads REQUIRED)

include(cmake/ggml.cmake)

set(kernel_optimisation -O2) # they are unrolled by hand
if(VD_SANITIZE)
    set(kernel_optimisation -O1)
    add_compile_options(-fsanitize=${VD_SANITIZE} -fno-sanitize-recover=all -g1)
    add_link_options(-fsanitize=${VD_SANITIZE})
endif()

add_library(vd_settings INTERFACE)
target_include_directories(vd_settings INTERFACE src)
target_include_directories(vd_settings SYSTEM INTERFACE ${GGML_DIR}/include ${GGML_DIR}/src)
target_compile_definitions(vd_settings INTERFACE VD_BUILD)
# Without contraction a sum rounds alike in every copy of a loop, whichever one a row falls to.
target_compile_options(vd_settings INTERFACE
    -ffp-contract=off -fno-math-errno -fno-trapping-math
    -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${VD_WERROR}>:-Werror>)
target_link_libraries(vd_settings INTERFACE ggml Threads::Threads $<$<PLATFORM_ID:Linux>:m>)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "src/(kernels/isa|cuda/form).c$")
add_library(vd_objects OBJECT ${sources})
target_link_libraries(vd_objects PUBLIC vd_settings)

# The kernels are one source, compiled for each instruction set of the target.
function(add_kernels isa)
    add_library(vd_${isa} OBJECT src/kernels/isa.c)
    target_link_libraries(vd_${isa} PRIVATE vd_settings)
    target_compile_definitions(vd_${isa} PRIVATE VD_ISA=${isa} VD_ISA_${isa})
    target_compile_options(vd_${isa} PRIVATE $<$<CONFIG:Release>:${kernel_optimisation}> ${ARGN})
    target_sources(vd_objects INTERFACE $<TARGET_OBJECTS:vd_${isa}>)
endfunction()
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" VD_X86_64)
check_symbol_exists(__aarch64__ "" VD_AARCH64)
add_kernels(portable)
if(VD_X86_64)
    if(WIN32 AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
        # GCC spills AVX registers with aligned moves, to a stack that Windows aligns to 16 bytes.
        target_compile_options(vd_settings INTERFACE -Wa,-muse-unaligned-vector-move)
    endif()
    add_kernels(avx2 -mavx2 -mfma)
    add_kernels(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
elseif(VD_AARCH64)
    add_kernels(neon)
endif()

if(GGML_CUDA)
    include(cmake/cuda.cmake)
endif()

add_library(voice_detect SHARED)
target_link_libraries(voice_detect PRIVATE vd_objects)
target_include_directories(voice_detect INTERFACE src)
set_target_properties(voice_detect PROPERTIES PREFIX lib LINKER_LANGUAGE CXX)
target_link_options(voice_detect PRIVATE
    "$<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL,--gc-sections>"
    "$<$<AND:$<PLATFORM_ID:Windows>,$<C_COMPILER_ID:GNU>>:-static>") # needs no DLL of MinGW's

if(SKBUILD)
    find_package(Python REQUIRED COMPONENTS Interpreter)
    add_custom_command(OUTPUT _ffi.py DEPENDS src/voice_detect.h cmake/write_ffi.py
        COMMAND Python::Interpreter ${PROJECT_SOURCE_DIR}/cmake/write_ffi.py
                ${PROJECT_SOURCE_DIR}/src/voice_detect.h _ffi.py)
    add_custom_target(ffi ALL DEPENDS _ffi.py)
    install(TARGETS voice_detect LIBRARY DESTINATION . COMPONENT python
                                 RUNTIME DESTINATION . COMPONENT python)
    install(FILES ${PROJECT_BINARY_DIR}/_ffi.py src/voice_detect.h DESTINATION . COMPONENT python)
    install(FILES ${GGML_DIR}/LICENSE RENAME LICENSE.ggml DESTINATION . COMPONENT python)
else()
    install(TARGETS voice_detect)
    install(FILES src/voice_detect.h TYPE INCLUDE)
endif()

if(VD_TESTS)
    enable_testing()
    add_subdirectory(tests/c)
endif()
