loadstone_library(graph RECURSE DEPS loadstone_tensor)
