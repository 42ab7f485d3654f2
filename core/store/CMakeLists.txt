loadstone_library(store DEPS loadstone_remote)
