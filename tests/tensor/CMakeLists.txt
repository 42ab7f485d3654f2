loadstone_test(tensor DEPS loadstone_tensor)
