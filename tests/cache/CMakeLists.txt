loadstone_test(cache DEPS loadstone_cache)
