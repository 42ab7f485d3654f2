loadstone_test(base DEPS loadstone_base)
