loadstone_library(values DEPS loadstone_view)
