#ifndef LOADSTONE_CORE_FORMATS_QUANTIZED_LAYER_H_
#define LOADSTONE_CORE_FORMATS_QUANTIZED_LAYER_H_

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/quantized/companions.h"
#include "core/formats/quantized/config.h"
#include "core/tensor/encoding.h"
#include "core/tensor/quantized/row_codes.h"

namespace loadstone::quantized {

using Axis = Encoding::Axis;
using Role = Encoding::Role;

// An axis of scales, each of which `block` elements along `axis` share.
inline Axis SharedBy(int axis, int64_t block) { return {axis, block, 1, true}; }

// One quantised weight of a checkpoint, while its scheme's recogniser builds
// its encoding. Errors are Undecodable(), and name the tensor at fault.
class Layer {
 public:
  // `weight` must outlive this.
  explicit Layer(const QuantizedWeight& weight);

  const NamedTensor& codes() const { return *weight_.codes; }
  // The codes' name ends in `ending`, such as "qweight".
  bool IsNamed(absl::string_view ending) const {
    return encoding.codes_suffix == ending;
  }
  const std::string& plain_name() const { return plain_name_; }
  // As the config names it, which is with any top-level key.
  absl::string_view module() const;

  // The companion whose name is the plain weight's and then `suffix`, or null.
  const NamedTensor* Own(absl::string_view suffix) const;
  // The companion of this name in the same module, or null.
  const NamedTensor* Sibling(absl::string_view name) const;

  // Adds a part to `encoding`, whose shape is set, if its type is one of
  // `dtypes` and its shape follows from `axes`. An axis that follows none of
  // the weight's must have one element. `what` names it if it is null.
  absl::Status Add(const NamedTensor* stored, absl::string_view what, Role role,
                   absl::Span<const DataType> dtypes, std::vector<Axis> axes);
  // Adds a part of which any shape will do.
  absl::Status AddWhole(const NamedTensor* stored, absl::string_view what,
                        Role role, absl::Span<const DataType> dtypes);

  // Sets the shape, and adds codes that lie in the weight's own order. A row
  // has `columns` of them, or by default as many as fit.
  absl::Status AddRowCodes(const CodeFormat& format,
                           absl::Span<const DataType> dtypes,
                           int64_t columns = -1);
  // Adds factors for blocks of the last two axes. A side of 0 spans its axis.
  absl::Status AddGrid(const NamedTensor* stored, absl::string_view what,
                       absl::Span<const DataType> dtypes, int64_t block_rows,
                       int64_t block_columns);

  // The companions that are not yet parts of `encoding`.
  std::vector<const NamedTensor*> Unused() const;

  Encoding encoding;

 private:
  const NamedTensor* Find(absl::string_view name) const;

  const QuantizedWeight& weight_;
  std::string plain_name_;
};

inline constexpr DataType kFloatTypes[] = {DATA_TYPE_F32, DATA_TYPE_F16,
                                           DATA_TYPE_BF16, DATA_TYPE_F64};
inline constexpr DataType kFp8Types[] = {DATA_TYPE_F8_E4M3, DATA_TYPE_F8_E5M2,
                                         DATA_TYPE_F8_E4M3FNUZ,
                                         DATA_TYPE_F8_E5M2FNUZ};
// U8 scales are E8M0.
inline constexpr DataType kScaleTypes[] = {DATA_TYPE_F32,     DATA_TYPE_F16,
                                           DATA_TYPE_BF16,    DATA_TYPE_F64,
                                           DATA_TYPE_F8_E8M0, DATA_TYPE_U8};
inline constexpr DataType kExponentTypes[] = {DATA_TYPE_U8, DATA_TYPE_F8_E8M0};
inline constexpr DataType kIndexTypes[] = {DATA_TYPE_I32, DATA_TYPE_I64};

inline constexpr CodeFormat kFp4Format = {CodeFormat::kE2M1, {.bits = 4}};

// The start of a decoder for an encoding whose parts begin with codes in
// `format` and their scales. U8 scales are read as `byte_scales`.
absl::StatusOr<RowCodes> CodesAndScales(
    const Encoding& encoding, const CodeFormat& format,
    CodeFormat::Meaning byte_scales = CodeFormat::kE8M0);
// Sets the decoder of an encoding that has no other parts.
void DecodeByScales(Encoding& encoding, const CodeFormat& format,
                    CodeFormat::Meaning byte_scales = CodeFormat::kE8M0);

// Reads the small tensors in which some schemes state a weight's shape. From a
// remote file each read is a request, so past the first few it takes a layer to
// be like an earlier one of its kind. Decoding must check that; see
// ReadLater().
class ShapeRecords {
 public:
  explicit ShapeRecords(const Context& context) : context_(context) {}

  // The bytes of `record`, or of its like in a layer with the same shapes.
  absl::StatusOr<std::string> Read(const Layer& layer,
                                   const NamedTensor& record);

 private:
  const Context& context_;
  int reads_ = 0;
  absl::flat_hash_map<std::string, std::string> by_kind_;
};

// One F32 element: what `parse` makes of the bytes of `record`, a small tensor,
// when it is first read. `formula` describes `parse`.
absl::StatusOr<LazyTensor> ReadLater(
    const LazyTensor& record, std::string formula,
    std::function<absl::StatusOr<float>(absl::string_view)> parse);

}  // namespace loadstone::quantized

#endif  // LOADSTONE_CORE_FORMATS_QUANTIZED_LAYER_H_
