loadstone_test(io DEPS loadstone_io)
