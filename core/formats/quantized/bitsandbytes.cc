#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/formats/quantized/schemes.h"

namespace loadstone::quantized {
namespace {

// What a 4-bit weight's JSON record says.
struct QuantState {
  // All but the offset, which differs from layer to layer.
  std::string Layout() const {
    return absl::StrCat(ShapeText(shape), " in blocks of ", block, " and ",
                        nested_block);
  }

  Shape shape;
  int64_t block = 0;
  // 0 unless the scales are quantised in their turn.
  int64_t nested_block = 0;
  float nested_offset = 0;
};

absl::StatusOr<QuantState> ParseQuantState(absl::string_view json) {
  constexpr size_t kMostAxes = 8;
  absl::Status malformed =
      Undecodable("its quant_state is not JSON with a shape and a blocksize: ",
                  Quote(json));
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  simdjson::dom::array extents;
  if (parser.parse(json.data(), json.size()).get(root) != simdjson::SUCCESS ||
      root["shape"].get(extents) != simdjson::SUCCESS ||
      extents.size() > kMostAxes) {
    return malformed;
  }
  QuantState state;
  for (const simdjson::dom::element extent : extents) {
    if (extent.get(state.shape.emplace_back()) != simdjson::SUCCESS) {
      return malformed;
    }
  }
  const Settings settings(root);
  state.block = settings.Size("blocksize").value_or(0);
  if (state.block == 0 || !ElementCount(state.shape).ok()) return malformed;
  if (settings.Has("nested_blocksize")) {
    state.nested_block = settings.Size("nested_blocksize").value_or(0);
    double offset = 0;
    if (state.nested_block == 0 ||
        root["nested_offset"].get(offset) != simdjson::SUCCESS) {
      return malformed;
    }
    state.nested_offset = static_cast<float>(offset);
  }
  return state;
}

// Adds the weight's companion `suffix`, a vector of `count` elements.
absl::Status AddVector(Layer& layer, absl::string_view suffix, Role role,
                       absl::Span<const DataType> dtypes, int64_t count) {
  const NamedTensor* const stored = layer.Own(suffix);
  RETURN_IF_ERROR(layer.AddWhole(stored, suffix.substr(1), role, dtypes));
  if (stored->tensor->shape() == Shape{count}) return absl::OkStatus();
  return Undecodable(Quote(stored->name), " has the shape ",
                     ShapeText(stored->tensor->shape()),
                     ", where the weight's quant_state needs [", count, "]");
}

// `count` codes as one row, each looked up in `code_book` and then scaled.
absl::StatusOr<RowCodes> FlatBlocks(const LazyTensor& codes, int bits,
                                    int64_t count, const LazyTensor& code_book,
                                    const LazyTensor& scales, int64_t block) {
  RowCodes row{.codes = codes,
               .format = {CodeFormat::kUnsigned,
                          {.bits = bits, .high_first = bits == 4}},
               .shape = {1, count},
               .code_book = code_book};
  ASSIGN_OR_RETURN(row.scales,
                   Grid::Of(scales, {SharedBy(1, block)}, row.shape));
  return row;
}

// The parts are codes, quant_state, quant_map and absmax, and then perhaps
// nested_quant_map and nested_absmax.
absl::StatusOr<LazyTensor> DecodeFourBits(const Encoding& encoding,
                                          const QuantState& state) {
  const auto part = [&](size_t i) { return encoding.parts[i].tensor; };
  const std::string layout = state.Layout();
  ASSIGN_OR_RETURN(
      const LazyTensor offset,
      ReadLater(part(1), "nested offset of " + layout,
                [layout](absl::string_view json) -> absl::StatusOr<float> {
                  ASSIGN_OR_RETURN(const QuantState own, ParseQuantState(json));
                  if (own.Layout() == layout) return own.nested_offset;
                  return Undecodable("its quant_state gives ", own.Layout(),
                                     ", where the layers like it have ", layout,
                                     "; read it under a top-level key");
                }));
  LazyTensor scales = part(3);
  if (state.nested_block != 0) {
    const int64_t count = scales.element_count();
    ASSIGN_OR_RETURN(RowCodes nested, FlatBlocks(scales, 8, count, part(4),
                                                 part(5), state.nested_block));
    ASSIGN_OR_RETURN(const LazyTensor offsets,
                     offset.Strided(part(5).shape(), {0}, 0));
    ASSIGN_OR_RETURN(
        nested.biases,
        Grid::Of(offsets, {SharedBy(1, state.nested_block)}, nested.shape));
    ASSIGN_OR_RETURN(scales, nested.Decode());
    ASSIGN_OR_RETURN(scales, scales.Reshape({count}));
  }
  ASSIGN_OR_RETURN(RowCodes row,
                   FlatBlocks(part(0), 4, *ElementCount(state.shape), part(2),
                              scales, state.block));
  row.check = offset;
  ASSIGN_OR_RETURN(const LazyTensor flat, row.Decode());
  return flat.Reshape(state.shape);
}

absl::Status RecognizeFourBits(Layer& layer, const NamedTensor& record,
                               ShapeRecords& records) {
  Encoding& encoding = layer.encoding;
  // The codes may be labelled as floats, for the sake of FSDP.
  RETURN_IF_ERROR(layer.AddWhole(&layer.codes(), "codes", Role::kCodes,
                                 {DATA_TYPE_U8, DATA_TYPE_I8, DATA_TYPE_F16,
                                  DATA_TYPE_BF16, DATA_TYPE_F32}));
  RETURN_IF_ERROR(
      layer.AddWhole(&record, "quant_state", Role::kTable, {DATA_TYPE_U8}));
  ASSIGN_OR_RETURN(const std::string json, records.Read(layer, record));
  ASSIGN_OR_RETURN(const QuantState state, ParseQuantState(json));
  const int64_t count = *ElementCount(state.shape);
  if (encoding.codes().size_bytes() != CeilDivide(count, 2)) {
    return Undecodable("it has ", encoding.codes().size_bytes(),
                       " bytes of codes, where its quant_state's shape ",
                       ShapeText(state.shape), " needs ", CeilDivide(count, 2));
  }
  encoding.shape = state.shape;
  const int64_t blocks = CeilDivide(count, state.block);
  RETURN_IF_ERROR(
      AddVector(layer, ".quant_map", Role::kTable, kFloatTypes, 16));
  if (state.nested_block == 0) {
    RETURN_IF_ERROR(
        AddVector(layer, ".absmax", Role::kFactors, kFloatTypes, blocks));
  } else {
    RETURN_IF_ERROR(
        AddVector(layer, ".absmax", Role::kFactors, {DATA_TYPE_U8}, blocks));
    RETURN_IF_ERROR(
        AddVector(layer, ".nested_quant_map", Role::kTable, kFloatTypes, 256));
    RETURN_IF_ERROR(AddVector(layer, ".nested_absmax", Role::kFactors,
                              kFloatTypes,
                              CeilDivide(blocks, state.nested_block)));
  }
  encoding.decode = [state](const Encoding& whole) {
    return DecodeFourBits(whole, state);
  };
  encoding.why_indivisible =
      "bitsandbytes stores 4-bit codes flat, in blocks that cross rows";
  return absl::OkStatus();
}

absl::Status RecognizeEightBits(Layer& layer) {
  layer.encoding.scheme = "bitsandbytes:int8";
  RETURN_IF_ERROR(layer.AddRowCodes({}, {DATA_TYPE_I8}));
  RETURN_IF_ERROR(
      layer.AddGrid(layer.Sibling("SCB"), "SCB", kFloatTypes, 1, 0));
  std::optional<LazyTensor> check;
  if (const NamedTensor* const order = layer.Sibling("weight_format")) {
    RETURN_IF_ERROR(
        layer.AddWhole(order, "weight_format", Role::kTable, {DATA_TYPE_U8}));
    ASSIGN_OR_RETURN(
        check, ReadLater(*order->tensor, "row order",
                         [](absl::string_view bytes) -> absl::StatusOr<float> {
                           if (bytes[0] == 0) return 0.0F;
                           return Undecodable(
                               "its weight_format is not 0, so its codes are "
                               "tiled for a GPU; save it again with a newer "
                               "bitsandbytes");
                         }));
  }
  layer.encoding.decode =
      [check](const Encoding& cut) -> absl::StatusOr<LazyTensor> {
    ASSIGN_OR_RETURN(RowCodes weight, CodesAndScales(cut, {}));
    // The library multiplies. Dividing by 127 would round otherwise.
    weight.then_times = static_cast<float>(1.0 / 127);
    weight.check = check;
    return weight.Decode();
  };
  return absl::OkStatus();
}

}  // namespace

absl::Status RecognizeBitsAndBytes(Layer& layer, ShapeRecords& records) {
  for (const char* type : {"nf4", "fp4"}) {
    if (const NamedTensor* const record =
            layer.Own(absl::StrCat(".quant_state.bitsandbytes__", type))) {
      layer.encoding.scheme = absl::StrCat("bitsandbytes:", type);
      return RecognizeFourBits(layer, *record, records);
    }
  }
  if (layer.Own(".absmax") == nullptr) return RecognizeEightBits(layer);
  return Undecodable("it has no quant_state beside it, to give its shape");
}

}  // namespace loadstone::quantized
