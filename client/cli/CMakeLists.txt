loadstone_library(cli RECURSE DEPS loadstone_client loadstone_tensor)
target_link_libraries(loadstone_cli PRIVATE CLI11::CLI11)

add_executable(loadstone-cli main.cc)
target_link_libraries(loadstone-cli PRIVATE loadstone_cli CLI11::CLI11)
target_compile_definitions(loadstone-cli PRIVATE
                           LOADSTONE_VERSION="${PROJECT_VERSION}")
# The parser compiles for far longer than it runs.
target_compile_options(loadstone-cli PRIVATE -O0)
set_target_properties(loadstone-cli PROPERTIES OUTPUT_NAME loadstone)
