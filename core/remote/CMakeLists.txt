loadstone_library(remote RECURSE DEPS loadstone_io CURL::libcurl EXPAT::EXPAT)
