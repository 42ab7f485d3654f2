loadstone_test(client DEPS loadstone_client)
add_dependencies(client_test loadstone-server)
target_compile_definitions(client_test PRIVATE
                           LOADSTONE_SERVER_PATH="$<TARGET_FILE:loadstone-server>")
