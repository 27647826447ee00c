# The models are those that scripts/build/fetch_test_models.py leaves in VOICE_DETECT_MODELS.
set(models "$ENV{VOICE_DETECT_MODELS}")

add_executable(embed ../../examples/embed.c)
target_link_libraries(embed PRIVATE voice_detect)

add_executable(test_kernels kernels.c harness.c conv.c elementwise.c sequences.c)
target_link_libraries(test_kernels PRIVATE vd_objects)
add_test(NAME kernels COMMAND test_kernels)

add_executable(test_api api.c)
target_link_libraries(test_api PRIVATE voice_detect Threads::Threads $<$<PLATFORM_ID:Linux>:m>)
foreach(model campplus segmentation)
    add_test(NAME api_${model} COMMAND test_api ${models}/${model}.gguf)
endforeach()

# Plain C, so that a build without nvcc notices when a change to the layers breaks it.
add_library(cuda_form OBJECT ../../src/cuda/form.c)
target_link_libraries(cuda_form PRIVATE vd_settings)

foreach(program embed test_kernels test_api)
    target_compile_options(${program} PRIVATE
        -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${VD_WERROR}>:-Werror>)
endforeach()
