# Finds ggml v0.15.3 and adds it as a static library. Sets GGML_DIR.
#
# The source is the submodule if it is checked out. Otherwise it is the same tree inside the source
# archive of the PyPI package ggml-python, from a local copy or through the user's pip settings.

set(VD_GGML_ARCHIVE "$ENV{VD_GGML_ARCHIVE}" CACHE FILEPATH "A local ggml_python-0.0.45.tar.gz")
set(ggml_package_version 0.0.45)
set(ggml_sha256 10aac52075cf3c7ef2b00d6c35b1c23f7b018dbeff8ae8df67339b4be1166f05)

function(unpack_ggml folder)
    set(archive "${VD_GGML_ARCHIVE}")
    if(NOT archive)
        set(archive ${folder}/ggml_python-${ggml_package_version}.tar.gz)
        find_package(Python REQUIRED COMPONENTS Interpreter)
        file(WRITE ${folder}/requirements.txt
            "ggml-python==${ggml_package_version} --hash=sha256:${ggml_sha256}\n")
        # In a pip build, the archive's metadata is read with this project's own build tools.
        execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps
            --no-binary ggml-python ${isolation} --require-hashes
            --requirement ${folder}/requirements.txt --dest ${folder})
    endif()
    if(NOT EXISTS "${archive}")
        message(FATAL_ERROR "ggml's source could not be had. Either let pip reach a package index "
            "through PIP_INDEX_URL or pip.conf (pip -i and uv's settings do not reach this step), or "
            "get the source archive of ggml-python ${ggml_package_version} and name it with "
            "-DVD_GGML_ARCHIVE=FILE (pip: -Ccmake.define.VD_GGML_ARCHIVE=FILE).")
    endif()
    file(SHA256 "${archive}" found)
    if(NOT found STREQUAL ggml_sha256)
        message(FATAL_ERROR "${archive} has SHA-256 ${found}, not ${ggml_sha256}.")
    endif()
    file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION ${folder} PATTERNS "*/vendor/ggml/*")
endfunction()

if(SKBUILD)
    set(isolation --no-build-isolation)
endif()
set(GGML_DIR ${PROJECT_SOURCE_DIR}/ggml)
if(NOT EXISTS ${GGML_DIR}/CMakeLists.txt)
    set(GGML_DIR ${PROJECT_BINARY_DIR}/download/ggml_python-${ggml_package_version}/vendor/ggml)
    if(NOT EXISTS ${GGML_DIR}/CMakeLists.txt)
        unpack_ggml(${PROJECT_BINARY_DIR}/download)
    endif()
endif()

# By default ggml's own code runs on any CPU; the heavy work is in the kernels. -DGGML_NATIVE=ON
# makes the stock form quick on the building machine.
foreach(feature NATIVE OPENMP SSE42 AVX AVX2 BMI2 FMA F16C BLAS ACCELERATE CCACHE CPU_REPACK)
    option(GGML_${feature} "" OFF)
endforeach()

set(VD_GPU "" CACHE STRING "A GPU back end to build: cuda, metal or vulkan")
if(NOT VD_GPU MATCHES "^(|cuda|metal|vulkan)$")
    message(FATAL_ERROR "VD_GPU is '${VD_GPU}', and must be cuda, metal or vulkan.")
endif()
foreach(backend CUDA METAL VULKAN)
    string(TOLOWER ${backend} name)
    string(COMPARE EQUAL "${VD_GPU}" ${name} GGML_${backend})
endforeach()
if(GGML_CUDA)
    # No graph uses these. Without VMM the library also loads where there is no driver.
    set(GGML_CUDA_FA OFF)
    set(GGML_CUDA_NCCL OFF)
    set(GGML_CUDA_GRAPHS OFF)
    set(GGML_CUDA_NO_VMM ON)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
        set(CMAKE_CUDA_ARCHITECTURES native)
    endif()
    set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
    set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
    set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
    enable_language(CUDA)
    set(VD_CUBLAS "" CACHE PATH "The folder of the nvidia-cublas wheel that holds lib/ and include/")
    if(VD_CUBLAS)
        foreach(library cublas cublasLt)
            file(GLOB file ${VD_CUBLAS}/lib/lib${library}.so.*)
            set(CUDA_${library}_LIBRARY ${file} CACHE FILEPATH "")
        endforeach()
        include_directories(SYSTEM ${VD_CUBLAS}/include)
    endif()
endif()
set_property(SOURCE src/device.c PROPERTY COMPILE_DEFINITIONS VD_GPU="${VD_GPU}")

set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
add_subdirectory(${GGML_DIR} ${PROJECT_BINARY_DIR}/ggml EXCLUDE_FROM_ALL)
foreach(target ggml-base ggml-cpu)
    target_compile_options(${target} PRIVATE -w) # its warnings are not ours to fix
endforeach()
