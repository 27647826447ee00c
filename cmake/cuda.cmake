# The CUDA form. Its kernels are a target apart, as nvcc takes other options than the C compiler.

find_package(CUDAToolkit REQUIRED)
add_library(vd_cuda OBJECT src/cuda/backend.cu src/cuda/conv.cu src/cuda/recurrent.cu)
target_include_directories(vd_cuda PRIVATE src)
target_include_directories(vd_cuda SYSTEM PRIVATE ${GGML_DIR}/include ${GGML_DIR}/src)
target_compile_features(vd_cuda PRIVATE cuda_std_17)
target_compile_options(vd_cuda PRIVATE $<$<BOOL:${VD_WERROR}>:-Werror=all-warnings>)
target_link_libraries(vd_cuda PRIVATE CUDA::cublas)
target_sources(vd_objects PRIVATE src/cuda/form.c INTERFACE $<TARGET_OBJECTS:vd_cuda>)
target_link_libraries(vd_objects PUBLIC CUDA::cudart)
