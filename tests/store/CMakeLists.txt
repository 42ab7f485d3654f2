loadstone_test(store DEPS loadstone_store)
