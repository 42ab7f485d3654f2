loadstone_library(tensor RECURSE DEPS loadstone_io loadstone_proto PkgConfig::hwy)

# Unoptimised vector code is too slow even for tests. A fused multiply-add would
# round differently from one processor to the next.
file(GLOB kernels CONFIGURE_DEPENDS "kernels/*.cc")
set_source_files_properties(${kernels} PROPERTIES
                            COMPILE_OPTIONS "-O2;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)
