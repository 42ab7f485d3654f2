loadstone_library(tensor RECURSE DEPS loadstone_io loadstone_proto PkgConfig::hwy)
