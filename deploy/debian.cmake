# The .deb that scripts/package builds.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Loadstone maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Model-loading service with a gRPC API")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Serves PyTorch, safetensors and ONNX models as tensors, graphs and Burn code.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
# What a program that links loadstone::client needs.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS
       libgrpc++-dev libisal-dev libprotobuf-dev libsimdjson-dev libssl-dev
       pkg-config protobuf-compiler-grpc)
set(CPACK_STRIP_FILES ON)
include(CPack)
