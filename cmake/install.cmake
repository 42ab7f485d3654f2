# The two programs, and the client library as the CMake package "loadstone".
include(CMakePackageConfigHelpers)

install(TARGETS loadstone-server loadstone-cli)
install(TARGETS loadstone_client loadstone_service_proto loadstone_proto
                loadstone_io loadstone_base
        EXPORT loadstone-targets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY client/cpp/include/loadstone "${PROJECT_BINARY_DIR}/proto/loadstone"
        TYPE INCLUDE FILES_MATCHING PATTERN "*.h" PATTERN "*.grpc.pb.h" EXCLUDE)
install(DIRECTORY proto/loadstone DESTINATION "${CMAKE_INSTALL_DATADIR}/loadstone/proto")
install(DIRECTORY examples/models examples/views
        DESTINATION "${CMAKE_INSTALL_DATADIR}/loadstone/examples" PATTERN "*.py" EXCLUDE)
install(FILES LICENSE README.md SECURITY.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/loadstone")
write_basic_package_version_file(loadstone-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(EXPORT loadstone-targets NAMESPACE loadstone:: DESTINATION "${package_folder}")
install(FILES cmake/loadstone-config.cmake
              "${PROJECT_BINARY_DIR}/loadstone-config-version.cmake"
        DESTINATION "${package_folder}")

include(deploy/debian.cmake)
