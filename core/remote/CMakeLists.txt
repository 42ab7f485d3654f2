loadstone_library(remote DEPS loadstone_io CURL::libcurl EXPAT::EXPAT)
