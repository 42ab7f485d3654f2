loadstone_library(tensor RECURSE DEPS loadstone_io loadstone_proto PkgConfig::hwy)

# Unoptimised vector code is too slow even for tests.
file(GLOB kernels CONFIGURE_DEPENDS "kernels/*.cc")
set_source_files_properties(${kernels} PROPERTIES
                            COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
