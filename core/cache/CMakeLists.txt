loadstone_library(cache DEPS loadstone_io)
