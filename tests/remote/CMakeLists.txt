loadstone_test(remote DEPS loadstone_remote)
