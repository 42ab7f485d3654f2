loadstone_test(graph DEPS loadstone_graph)
