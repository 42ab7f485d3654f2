loadstone_library(remote RECURSE DEPS loadstone_io loadstone_memory CURL::libcurl EXPAT::EXPAT)
