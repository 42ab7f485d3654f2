#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_SCHEMES_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_SCHEMES_H_

#include <functional>

#include "absl/status/status.h"
#include "core/formats/quantized/config.h"
#include "core/formats/quantized/layer.h"

// docs/quantised.md describes the schemes.
namespace loadstone::quantized {

// Gives a layer's encoding its scheme, shape, parts and decoder, or fails with
// Undecodable().
using Recognizer = std::function<absl::Status(Layer&)>;

// Each reads the config's settings once, and fails as a Recognizer does. The
// arguments must outlive the result.

// float_schemes.cc
absl::StatusOr<Recognizer> Fp8Recognizer(const Settings& settings);
absl::StatusOr<Recognizer> ModelOptRecognizer(const Settings& settings);
absl::Status RecognizeMxfp4(Layer& layer);
// compressed_tensors.cc
absl::StatusOr<Recognizer> CompressedTensorsRecognizer(const Settings& settings,
                                                       ShapeRecords& records);
// gptq.cc
absl::StatusOr<Recognizer> GptqRecognizer(const Settings& settings);
absl::StatusOr<Recognizer> AwqRecognizer(const Settings& settings);
// bitsandbytes.cc
absl::Status RecognizeBitsAndBytes(Layer& layer, ShapeRecords& records);
// mlx.cc
absl::StatusOr<Recognizer> MlxRecognizer(const Settings& settings);

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_SCHEMES_H_
