loadstone_test(loader DEPS loadstone_loader)
