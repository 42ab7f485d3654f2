loadstone_library(memory DEPS loadstone_base)
