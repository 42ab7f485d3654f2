loadstone_library(burnpack DEPS loadstone_formats_common PkgConfig::cbor)
