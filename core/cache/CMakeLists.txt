loadstone_library(cache DEPS
  loadstone_formats loadstone_onnx loadstone_sources loadstone_view)
