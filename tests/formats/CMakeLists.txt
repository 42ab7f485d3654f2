loadstone_test(formats DEPS loadstone_formats)
