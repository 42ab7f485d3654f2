loadstone_library(gguf RECURSE DEPS loadstone_formats_common)

# As for core/tensor/kernels.
set_source_files_properties(kernels/decode_blocks.cc PROPERTIES
                            COMPILE_OPTIONS "-O2;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)
