loadstone_test(folder DEPS loadstone_folder)
