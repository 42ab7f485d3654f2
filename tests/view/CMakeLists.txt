loadstone_test(view DEPS loadstone_view)
