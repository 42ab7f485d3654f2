loadstone_library(onnx DEPS loadstone_graph)
