#include "core/formats/gguf/tensors.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "core/base/arithmetic.h"
#include "core/base/text.h"
#include "core/formats/common/data_section.h"
#include "core/formats/gguf/blocks.h"
#include "core/formats/gguf/tensor_types.h"

namespace loadstone::gguf {
namespace {

// The record of a tensor of an unknown type has no size.
absl::StatusOr<TensorRecord> MakeRecord(const TensorEntry& entry,
                                        const Header& header,
                                        uint64_t data_size) {
  TensorRecord record{.name = entry.name, .begin = entry.offset};
  uint64_t size = 0;
  if (const TensorType* type = FindTensorType(entry.type)) {
    const int64_t row_length = entry.shape.empty() ? 1 : entry.shape.back();
    if (row_length % type->block_elements != 0) {
      return Malformed("its rows of ", row_length, " elements are no whole ",
                       type->name, " blocks of ", type->block_elements);
    }
    record.dtype = type->dtype;
    record.shape = entry.shape;
    if (type->has_blocks()) {
      record.shape.back() =
          row_length / type->block_elements * type->block_bytes;
    }
    ASSIGN_OR_RETURN(size, ByteSize(record.dtype, record.shape));
  } else {
    record.unsupported_reason = absl::StrCat(
        "its GGUF type ", entry.type,
        " is retired, or is from a fork or a newer release of ggml");
  }
  if (entry.offset % header.alignment != 0) {
    return Malformed("its offset ", entry.offset,
                     " is no multiple of the alignment ", header.alignment);
  }
  if (!RangeFits(entry.offset, size, data_size)) {
    return Truncated("its ", size, " bytes at offset ", entry.offset,
                     " pass the ", data_size, " bytes of data");
  }
  record.end = entry.offset + size;
  return record;
}

// For each record, the bytes between its padding and the next data.
std::vector<uint64_t> GapsAfter(absl::Span<const TensorRecord> records,
                                uint64_t alignment, uint64_t data_size) {
  std::vector<uint64_t> starts = {data_size};
  for (const TensorRecord& record : records) starts.push_back(record.begin);
  absl::c_sort(starts);
  std::vector<uint64_t> gaps;
  gaps.reserve(records.size());
  for (const TensorRecord& record : records) {
    const uint64_t next = *absl::c_lower_bound(starts, record.end);
    gaps.push_back(next - std::min(next, RoundUp(record.end, alignment)));
  }
  return gaps;
}

// Makes a stored tensor little-endian, and gives codes their encoding.
absl::Status Interpret(const TensorType& type, const Shape& shape,
                       bool big_endian, NamedTensor& named) {
  if (big_endian && type.block_bytes > 1) {
    ASSIGN_OR_RETURN(named.tensor, type.has_blocks()
                                       ? SwapBlocks(type, *named.tensor)
                                       : named.tensor->ByteSwapped());
  }
  if (type.has_blocks() || type.undecoded) {
    named.encoding = std::make_shared<const Encoding>(
        BlockEncoding(type, named.name, *named.tensor, shape));
  }
  return absl::OkStatus();
}

// `scale` has one factor for the weight, or one for each expert of a stack.
void AddScale(const NamedTensor& scale, Encoding& encoding) {
  const bool is_float = scale.tensor.has_value() && scale.encoding == nullptr &&
                        IsFloat(scale.tensor->dtype());
  const bool is_one = is_float && scale.tensor->element_count() == 1;
  if (!is_one && !(is_float && encoding.shape.size() == 3 &&
                   scale.tensor->shape() == Shape{encoding.shape[0]})) {
    encoding.decode = nullptr;
    encoding.refusal = absl::StrCat(
        "its scale ", Quote(scale.name),
        " is neither one floating-point number nor one for each expert");
    return;
  }
  encoding.parts.push_back(
      {scale.name, *scale.tensor, Encoding::Role::kFactors});
  if (!is_one) encoding.parts.back().axes = {{.weight_axis = 0}};
}

}  // namespace

absl::Status AddTensors(const Header& header, const FilePtr& file,
                        Checkpoint& checkpoint) {
  const uint64_t data_offset = std::min(header.data_offset, file->size());
  const uint64_t data_size = file->size() - data_offset;
  std::vector<TensorRecord> records;
  records.reserve(header.tensors.size());
  for (const TensorEntry& entry : header.tensors) {
    absl::StatusOr<TensorRecord> record = MakeRecord(entry, header, data_size);
    RETURN_IF_ERROR(InTensor(record.status(), entry.name));
    records.push_back(*std::move(record));
  }
  RETURN_IF_ERROR(MeasureData(records).status());

  const std::vector<uint64_t> gaps =
      GapsAfter(records, header.alignment, data_size);
  uint64_t unlisted_bytes = records.empty() ? data_size : 0;
  for (size_t i = 0; i < records.size(); ++i) {
    const TensorType* type = FindTensorType(header.tensors[i].type);
    if (type == nullptr) continue;
    std::string& why = records[i].unsupported_reason;
    if (type->contested && gaps[i] > 0) {
      why = absl::StrCat("it has ", gaps[i], " bytes too many for ", type->name,
                         ", so its type's id has a meaning other than ggml's");
    } else if (header.big_endian && type->has_blocks() && !type->words) {
      why = absl::StrCat("big-endian ", type->name,
                         " blocks have no defined layout");
    } else {
      unlisted_bytes += gaps[i];
    }
    if (!why.empty()) records[i].dtype = DATA_TYPE_UNSPECIFIED;
  }
  if (unlisted_bytes > 0) {
    checkpoint.warnings.push_back(absl::StrCat(
        unlisted_bytes, " bytes of ", Quote(file->name()),
        " belong to no tensor; if several files were joined into it, use "
        "them as they were"));
  }

  ASSIGN_OR_RETURN(std::vector<NamedTensor> tensors,
                   MakeTensors(std::move(records), file, data_offset));
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TensorEntry& entry = header.tensors[i];
    if (tensors[i].tensor.has_value()) {
      RETURN_IF_ERROR(
          InTensor(Interpret(*FindTensorType(entry.type), entry.shape,
                             header.big_endian, tensors[i]),
                   entry.name));
    }
    checkpoint.tensors.push_back(std::move(tensors[i]));
  }
  return absl::OkStatus();
}

void AttachScales(Checkpoint& checkpoint) {
  absl::flat_hash_map<absl::string_view, const NamedTensor*> by_name;
  for (const NamedTensor& named : checkpoint.tensors)
    by_name[named.name] = &named;
  std::vector<std::string> left_apart;
  for (NamedTensor& named : checkpoint.tensors) {
    absl::string_view module = named.name;
    if (named.encoding == nullptr || !absl::ConsumeSuffix(&module, ".weight"))
      continue;
    const auto scale = by_name.find(absl::StrCat(module, ".scale"));
    // Some architectures have a parameter of this name beside any type.
    if (named.encoding->scheme != "gguf:NVFP4") {
      if (scale != by_name.end()) left_apart.push_back(scale->second->name);
      continue;
    }
    Encoding encoding = *named.encoding;
    if (scale != by_name.end()) AddScale(*scale->second, encoding);
    const auto input = by_name.find(absl::StrCat(module, ".input_scale"));
    if (input != by_name.end() && input->second->tensor.has_value() &&
        input->second->encoding == nullptr) {
      encoding.parts.push_back({input->second->name, *input->second->tensor,
                                Encoding::Role::kActivationScale});
    }
    named.encoding = std::make_shared<const Encoding>(std::move(encoding));
  }
  if (left_apart.empty()) return;
  checkpoint.warnings.push_back(absl::StrCat(
      "Dequantize applies a separate scale to NVFP4 weights only, so these "
      "stay tensors of their own: ",
      QuoteSome(left_apart)));
}

}  // namespace loadstone::gguf
