#include "core/formats/quantized/layer.h"

#include <cstring>
#include <memory>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/tensor/computation.h"
#include "core/tensor/fill.h"

namespace loadstone::quantized {
namespace {

// Real ones have under 200.
constexpr uint64_t kMostRecordBytes = 4096;

// The endings of the names of codes and of their plain weights.
constexpr std::pair<absl::string_view, absl::string_view> kNameEndings[] = {
    {"qweight", "weight"},
    {"weight_packed", "weight"},
    {"weight", "weight"},
    {"_packed", ""},
    {"_blocks", ""}};

absl::Status CheckRecordSize(const LazyTensor& record) {
  if (record.element_count() > 0 && record.size_bytes() <= kMostRecordBytes) {
    return absl::OkStatus();
  }
  return Undecodable("its record of its shape or format has ",
                     record.size_bytes(), " bytes, where 1 to ",
                     kMostRecordBytes, " are expected");
}

// What the weights of one kind of layer have in common. A layer's own number
// stays: "fc1" and "fc2", or "mlp.0" and "mlp.2", have the same number of codes
// in transposed shapes.
std::string WithoutBlockNumbers(absl::string_view weight_name) {
  std::vector<absl::string_view> segments = absl::StrSplit(weight_name, '.');
  for (size_t i = 0; i + 2 < segments.size(); ++i) {
    if (absl::c_all_of(segments[i], absl::ascii_isdigit)) segments[i] = "";
  }
  return absl::StrJoin(segments, ".");
}

class ParsedRecord : public Computation {
 public:
  ParsedRecord(Description description,
               std::function<absl::StatusOr<float>(absl::string_view)> parse)
      : Computation(std::move(description)), parse_(std::move(parse)) {}

  absl::Status Compute(const Tile&, TileMemory& memory,
                       char* out) const override {
    ASSIGN_OR_RETURN(const std::string bytes,
                     FillString(input(0), memory.context()));
    ASSIGN_OR_RETURN(const float value, parse_(bytes));
    std::memcpy(out, &value, sizeof(value));
    return absl::OkStatus();
  }

 private:
  const std::function<absl::StatusOr<float>(absl::string_view)> parse_;
};

}  // namespace

Layer::Layer(const QuantizedWeight& weight) : weight_(weight) {
  for (const auto& [stored, plain] : kNameEndings) {
    if (!absl::EndsWith(codes().name, stored)) continue;
    encoding.codes_suffix = std::string(stored);
    encoding.plain_suffix = std::string(plain);
    break;
  }
  plain_name_ = encoding.PlainName(codes().name);
}

absl::string_view Layer::module() const {
  const absl::string_view name =
      codes().source_names.empty() ? codes().name : codes().source_names[0];
  const size_t dot = name.rfind('.');
  return dot == absl::string_view::npos ? "" : name.substr(0, dot);
}

const NamedTensor* Layer::Find(absl::string_view name) const {
  for (const NamedTensor* companion : weight_.companions) {
    if (companion->name == name) return companion;
  }
  return nullptr;
}

const NamedTensor* Layer::Own(absl::string_view suffix) const {
  return Find(absl::StrCat(plain_name_, suffix));
}

const NamedTensor* Layer::Sibling(absl::string_view name) const {
  return Find(
      absl::StrCat(plain_name_.substr(0, plain_name_.rfind('.') + 1), name));
}

absl::Status Layer::AddWhole(const NamedTensor* stored, absl::string_view what,
                             Role role, absl::Span<const DataType> dtypes) {
  if (stored == nullptr) {
    return Undecodable("it has no ", what,
                       " beside it; open the whole model, and not one shard");
  }
  const DataType dtype = stored->tensor->dtype();
  if (!absl::c_linear_search(dtypes, dtype)) {
    return Undecodable(
        Quote(stored->name), " is ", DataTypeName(dtype),
        ", where its scheme has ",
        absl::StrJoin(dtypes, " or ", [](std::string* out, DataType each) {
          absl::StrAppend(out, DataTypeName(each));
        }));
  }
  encoding.parts.push_back({stored->name, *stored->tensor, role});
  return absl::OkStatus();
}

absl::Status Layer::Add(const NamedTensor* stored, absl::string_view what,
                        Role role, absl::Span<const DataType> dtypes,
                        std::vector<Axis> axes) {
  RETURN_IF_ERROR(AddWhole(stored, what, role, dtypes));
  if (!ElementCount(encoding.shape).ok()) {
    return Undecodable("no weight can have the shape ",
                       ShapeText(encoding.shape));
  }
  Shape wanted;
  for (const Axis& axis : axes) {
    wanted.push_back(
        axis.weight_axis == Axis::kNone
            ? 1
            : CeilDivide(encoding.shape[axis.weight_axis] * axis.length,
                         axis.block));
  }
  if (stored->tensor->shape() != wanted) {
    return Undecodable(Quote(stored->name), " has the shape ",
                       ShapeText(stored->tensor->shape()),
                       ", where a weight of ", ShapeText(encoding.shape),
                       " needs ", ShapeText(wanted),
                       "; check that the config belongs to these weights");
  }
  encoding.parts.back().axes = std::move(axes);
  return absl::OkStatus();
}

absl::Status Layer::AddRowCodes(const CodeFormat& format,
                                absl::Span<const DataType> dtypes,
                                int64_t columns) {
  const LazyTensor& stored = *codes().tensor;
  if (stored.rank() < 2) {
    return Undecodable("its codes have the shape ", ShapeText(stored.shape()),
                       ", which is no matrix");
  }
  std::vector<Axis> axes;
  for (int axis = 0; axis + 1 < stored.rank(); ++axis) axes.push_back({axis});
  const Axis last = format.Along(stored.rank() - 1, stored.dtype());
  axes.push_back(last);
  encoding.shape = stored.shape();
  encoding.shape.back() =
      columns >= 0 ? columns : stored.shape().back() * last.block / last.length;
  return Add(&codes(), "codes", Role::kCodes, dtypes, std::move(axes));
}

absl::Status Layer::AddGrid(const NamedTensor* stored, absl::string_view what,
                            absl::Span<const DataType> dtypes,
                            int64_t block_rows, int64_t block_columns) {
  const int rank = static_cast<int>(encoding.shape.size());
  std::vector<Axis> axes;
  axes.reserve(rank);
  for (int axis = 0; axis < rank - 2; ++axis) axes.push_back(SharedBy(axis, 1));
  axes.push_back(block_rows == 0 ? Axis{} : SharedBy(rank - 2, block_rows));
  axes.push_back(block_columns == 0 ? Axis{}
                                    : SharedBy(rank - 1, block_columns));
  if (stored != nullptr) {
    const size_t stored_rank = stored->tensor->rank();
    if (block_rows == 0 && block_columns == 0 &&
        stored->tensor->element_count() == 1) {
      axes.assign(stored_rank, Axis{});
    }
    // Writers differ on whether they keep last axes of one element.
    while (axes.size() > stored_rank && axes.back() == Axis{}) axes.pop_back();
  }
  return Add(stored, what, Role::kFactors, dtypes, std::move(axes));
}

std::vector<const NamedTensor*> Layer::Unused() const {
  std::vector<const NamedTensor*> unused = weight_.companions;
  for (const Encoding::Part& part : encoding.parts) {
    std::erase(unused, Find(part.name));
  }
  return unused;
}

absl::StatusOr<RowCodes> CodesAndScales(const Encoding& encoding,
                                        const CodeFormat& format,
                                        CodeFormat::Meaning byte_scales) {
  RowCodes weight{
      .codes = encoding.codes(), .format = format, .shape = encoding.shape};
  LazyTensor scales = encoding.parts[1].tensor;
  if (scales.dtype() == DATA_TYPE_U8) {
    ASSIGN_OR_RETURN(scales, DecodeBytes(scales, byte_scales));
  }
  ASSIGN_OR_RETURN(weight.scales,
                   Grid::Of(scales, encoding.parts[1].axes, encoding.shape));
  return weight;
}

void DecodeByScales(Encoding& encoding, const CodeFormat& format,
                    CodeFormat::Meaning byte_scales) {
  encoding.decode = [=](const Encoding& cut) -> absl::StatusOr<LazyTensor> {
    ASSIGN_OR_RETURN(const RowCodes weight,
                     CodesAndScales(cut, format, byte_scales));
    return weight.Decode();
  };
}

absl::StatusOr<std::string> ShapeRecords::Read(const Layer& layer,
                                               const NamedTensor& record) {
  constexpr int kAlwaysRead = 16;
  RETURN_IF_ERROR(CheckRecordSize(*record.tensor));
  std::string kind = WithoutBlockNumbers(layer.plain_name());
  absl::StrAppend(&kind, record.name.substr(layer.plain_name().size()),
                  ShapeText(layer.codes().tensor->shape()),
                  record.tensor->dtype(), " ", layer.Unused().size(), " ",
                  layer.encoding.variant);
  const auto known = by_kind_.find(kind);
  if (known != by_kind_.end() && reads_ >= kAlwaysRead) return known->second;
  ++reads_;
  ASSIGN_OR_RETURN(std::string bytes, FillString(*record.tensor, context_));
  return by_kind_[kind] = std::move(bytes);
}

absl::StatusOr<LazyTensor> ReadLater(
    const LazyTensor& record, std::string formula,
    std::function<absl::StatusOr<float>(absl::string_view)> parse) {
  RETURN_IF_ERROR(CheckRecordSize(record));
  return LazyTensor::Computed(
      std::make_shared<const ParsedRecord>(
          Computation::Description{.formula = std::move(formula),
                                   .inputs = {record},
                                   .rows = 1,
                                   .columns = 1,
                                   .kept = true},
          std::move(parse)),
      {});
}

}  // namespace loadstone::quantized
