loadstone_test(sources DEPS loadstone_sources)
