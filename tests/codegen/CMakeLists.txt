loadstone_test(codegen DEPS loadstone_codegen)
