loadstone_library(sources DEPS loadstone_store)
