loadstone_test(grpc DEPS loadstone_server)
