loadstone_test(graph_ops DEPS loadstone_graph)
