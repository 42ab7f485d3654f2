loadstone_library(quantized DEPS loadstone_formats_common re2::re2)
