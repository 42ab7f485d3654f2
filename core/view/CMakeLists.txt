# gRPC finds RE2. Its pkg-config file asks for -pthread, which the precompiled
# headers were built without; loadstone_base links the threads library.
set_property(TARGET re2::re2 PROPERTY INTERFACE_COMPILE_OPTIONS "")
loadstone_library(view RECURSE DEPS loadstone_formats_common ICU::uc re2::re2)
