loadstone_test(memory DEPS loadstone_memory)
