loadstone_library(io DEPS loadstone_base OpenSSL::SSL)
