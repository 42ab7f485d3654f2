loadstone_test(server DEPS loadstone_server)
