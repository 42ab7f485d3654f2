// The classes are those of torch/distributed/checkpoint/metadata.py and
// filesystem.py.

#include "core/formats/training/distributed.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/arithmetic.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/archive/zip_directory.h"
#include "core/formats/common/checks.h"
#include "core/formats/common/head.h"
#include "core/formats/common/nested.h"
#include "core/formats/common/open_shards.h"
#include "core/formats/common/top_level_key.h"
#include "core/formats/pickle/unpickler.h"
#include "core/formats/pytorch/container.h"
#include "core/formats/pytorch/reader.h"
#include "core/formats/training/saved_chunk.h"
#include "core/formats/training/tiling.h"

namespace loadstone {
namespace {

using pickle::Object;
using pickle::Value;

// A dataclass's field, or None.
Value FieldOf(Value instance, absl::string_view name) {
  // These classes have few. The bound keeps the cost of a look-up constant.
  constexpr size_t kMostItems = 64;
  const Object* fields =
      instance.object() != nullptr ? instance.object()->state.dict() : nullptr;
  if (fields == nullptr || fields->items.size() > kMostItems) return {};
  return fields->Find(name);
}

absl::Status UnreadLayout(absl::string_view how) {
  return Error(reason::kFormatUnsupported, "the distributed checkpoint ", how,
               "; load it with torch.distributed.checkpoint, and save it with "
               "the default options");
}

class DistributedIndex {
 public:
  // One entry of the saved state dict.
  struct Item {
    std::string name;
    Value description;

    bool is_tensor() const {
      return FieldOf(description, "size").is_sequence();
    }
  };

  DistributedIndex(uint64_t& pickle_work, const Context& context)
      : context_(context), heap_(context, pickle_work, nullptr) {}

  absl::Status Open(const Folder& folder, const std::string& path,
                    const FilePtr& file) {
    const absl::string_view name = BaseName(path);
    if (absl::StartsWith(name, "__") && absl::EndsWith(name, ".metadata")) {
      return UnreadLayout("has an index for each rank");
    }
    ASSIGN_OR_RETURN(const pytorch::ContainerPtr pickle,
                     pytorch::OpenBarePickle(file, heap_));
    const Object* items = FieldOf(pickle->root(), "state_dict_metadata").dict();
    const Object* places = FieldOf(pickle->root(), "storage_data").dict();
    if (items == nullptr || places == nullptr) {
      return UnreadLayout("was not written to a file system");
    }
    for (size_t i = 0; i < items->items.size(); i += 2) {
      ASSIGN_OR_RETURN(const absl::string_view key, Name(items->items[i]));
      items_.push_back({IsValidUtf8(key) ? std::string(key) : Printable(key),
                        items->items[i + 1]});
      stored_names_.push_back(key);
    }
    return OpenDataFiles(*places, folder, path);
  }

  const std::vector<Item>& items() const { return items_; }

  // What torch.save wrote for an item that is no tensor.
  absl::StatusOr<FilePtr> OpenValue(const Item& item) const {
    ASSIGN_OR_RETURN(FileRange range, Find(item, {}));
    std::string name = range.file->name();
    return MakeRangeFile(std::move(name), std::move(range));
  }

  // TENSOR_UNSUPPORTED: the message says why it cannot be served.
  absl::StatusOr<LazyTensor> MakeTensor(const Item& item) {
    ASSIGN_OR_RETURN(const DataType dtype, TypeOf(item));
    ASSIGN_OR_RETURN(const Shape shape,
                     Extents(FieldOf(item.description, "size")));
    ASSIGN_OR_RETURN(const uint64_t size, ByteSize(dtype, shape));
    if (size == 0) return LazyTensor::FromBytes("", dtype, shape);
    // By offsets, so that a chunk that several ranks list counts once.
    std::map<Shape, Shape> chunks;
    for (const Value& chunk : FieldOf(item.description, "chunks").elements()) {
      ASSIGN_OR_RETURN(Shape offsets, Extents(FieldOf(chunk, "offsets")));
      ASSIGN_OR_RETURN(Shape sizes, Extents(FieldOf(chunk, "sizes")));
      if (std::count(sizes.begin(), sizes.end(), 0) > 0) continue;
      RETURN_IF_ERROR(CheckInside(offsets, sizes, shape));
      chunks.insert_or_assign(std::move(offsets), std::move(sizes));
    }
    std::vector<training::Tile> tiles;
    uint64_t stored_bytes = 0;
    for (const auto& [offsets, sizes] : chunks) {
      // About the memory that a chunk takes, in Values.
      constexpr uint64_t kChunkWork = 32;
      RETURN_IF_ERROR(heap_.Spend(kChunkWork));
      ASSIGN_OR_RETURN(FileRange range, Find(item, offsets));
      RETURN_IF_ERROR(CheckPayloadOnce(range));
      stored_bytes += range.size;
      ASSIGN_OR_RETURN(LazyTensor tensor, training::MakeSavedChunk(
                                              std::move(range), dtype, sizes));
      tiles.push_back({offsets, std::move(tensor)});
    }
    ASSIGN_OR_RETURN(
        LazyTensor whole,
        training::JoinTiles(std::move(tiles), shape, context_.limits()));
    if (size > stored_bytes) {
      RETURN_IF_ERROR(context_.limits().broadcast_bytes.Check(
          size, "the size of the expanded view"));
    }
    return whole;
  }

 private:
  struct Place {
    // Among `files_`.
    size_t file;
    uint64_t offset;
    uint64_t size;
  };

  absl::StatusOr<absl::string_view> Name(Value text) {
    RETURN_IF_ERROR(context_.limits().name_bytes.Check(text.text().size(),
                                                       "the name's length"));
    RETURN_IF_ERROR(heap_.SpendOnBytes(text.text().size()));
    return text.text();
  }

  absl::StatusOr<Shape> Extents(Value tuple) {
    RETURN_IF_ERROR(heap_.Spend(1 + tuple.elements().size()));
    return pytorch::ParseExtents(tuple, context_.limits());
  }

  absl::Status OpenDataFiles(const Object& places, const Folder& folder,
                             const std::string& path) {
    std::map<absl::string_view, size_t> numbers;
    std::vector<std::string> names;
    for (size_t i = 0; i < places.items.size(); i += 2) {
      const Value key = places.items[i];
      const Value place = places.items[i + 1];
      if (!FieldOf(place, "transform_descriptors").elements().empty()) {
        return UnreadLayout("is compressed or otherwise transformed");
      }
      Shape offsets;
      if (FieldOf(key, "offset").kind() != Value::kNone) {
        ASSIGN_OR_RETURN(offsets, Extents(FieldOf(key, "offset")));
      }
      ASSIGN_OR_RETURN(const auto item, Name(FieldOf(key, "fqn")));
      ASSIGN_OR_RETURN(const auto name, Name(FieldOf(place, "relative_path")));
      const auto [number, is_new] = numbers.try_emplace(name, names.size());
      if (is_new) names.emplace_back(name);
      RETURN_IF_ERROR(
          context_.limits().files.Check(names.size(), "the count of files"));
      const int64_t offset = FieldOf(place, "offset").integer().value_or(-1);
      const int64_t size = FieldOf(place, "length").integer().value_or(-1);
      if (offset < 0 || size < 0) {
        return Malformed("it gives ", Quote(item), " no offset and length");
      }
      places_[{item, std::move(offsets)}] = {number->second,
                                             static_cast<uint64_t>(offset),
                                             static_cast<uint64_t>(size)};
    }
    ASSIGN_OR_RETURN(files_, OpenShards(folder, path, names, context_));
    return absl::OkStatus();
  }

  absl::StatusOr<FileRange> Find(const Item& item, const Shape& offsets) const {
    const auto found =
        places_.find({stored_names_[&item - items_.data()], offsets});
    if (found == places_.end()) {
      return Malformed("it does not say where the data at ", ShapeText(offsets),
                       " lies");
    }
    const auto& [number, offset, size] = found->second;
    const FilePtr& file = files_[number];
    RETURN_IF_ERROR(
        Annotate(file->CheckRange(offset, size), Quote(file->name())));
    return FileRange{file, offset, size};
  }

  // Nothing in the index tells safetensors chunks from those of torch.save.
  absl::Status CheckPayloadOnce(const FileRange& range) {
    if (std::exchange(payload_checked_, true)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string head,
                     ReadHead(*MakeRangeFile("", range), context_));
    if (LooksLikeZip(head) || pytorch::LooksLikeLegacyStream(head)) {
      return absl::OkStatus();
    }
    return UnreadLayout(
        "has chunks that torch.save did not write, such as safetensors");
  }

  static absl::StatusOr<DataType> TypeOf(const Item& item) {
    const Value properties = FieldOf(item.description, "properties");
    Value dtype = FieldOf(properties, "dtype");
    if (dtype.kind() == Value::kNone && properties.object() != nullptr) {
      dtype = properties.object()->state[0];
    }
    const pytorch::ElementType* type = pytorch::FindDtype(dtype);
    // F4 is counted in pairs, which chunks' offsets would have to follow.
    if (type == nullptr || type->dtype == DATA_TYPE_UNSPECIFIED ||
        type->dtype == DATA_TYPE_F4) {
      return pytorch::Unservable("its dtype ", Quote(dtype.text()),
                                 " cannot be served");
    }
    return type->dtype;
  }

  static absl::Status CheckInside(const Shape& offsets, const Shape& sizes,
                                  const Shape& shape) {
    bool inside =
        offsets.size() == shape.size() && sizes.size() == shape.size();
    for (size_t axis = 0; inside && axis < shape.size(); ++axis) {
      inside = offsets[axis] >= 0 && sizes[axis] >= 0 &&
               RangeFits(offsets[axis], sizes[axis], shape[axis]);
    }
    if (inside) return absl::OkStatus();
    return Malformed("its chunk of ", ShapeText(sizes), " at ",
                     ShapeText(offsets), " is outside its shape ",
                     ShapeText(shape));
  }

  const Context& context_;
  pickle::Heap heap_;
  std::vector<Item> items_;
  // Of each item, as the pickle spells it.
  std::vector<absl::string_view> stored_names_;
  // By the item's stored name and the chunk's offsets.
  std::map<std::pair<absl::string_view, Shape>, Place> places_;
  std::vector<FilePtr> files_;
  bool payload_checked_ = false;
};

// Adds all of `values`, their root under `key`.
absl::Status AddValues(absl::string_view key, Config values,
                       ConfigBuilder& builder) {
  uint32_t open = 0;
  for (v1::ConfigEntry& entry : values) {
    for (; open > entry.depth(); --open) builder.Close(/*drop_if_empty=*/false);
    const std::string name =
        entry.depth() == 0 ? std::string(key) : entry.key();
    if (entry.has_map_value() || entry.has_list_value()) {
      RETURN_IF_ERROR(builder.Open(name, std::move(entry)));
      ++open;
    } else {
      RETURN_IF_ERROR(builder.Add(name, std::move(entry)));
    }
  }
  for (; open > 0; --open) builder.Close(/*drop_if_empty=*/false);
  return absl::OkStatus();
}

}  // namespace

bool LooksLikeDistributedIndex(absl::string_view head) {
  // The class of the pickle's root comes first, after the opcodes that start
  // it.
  constexpr absl::string_view kModule = "torch.distributed.checkpoint.metadata";
  constexpr size_t kLongestStart = 13;
  return pickle::LooksLikePickle(head) &&
         absl::StrContains(head.substr(0, kLongestStart + kModule.size()),
                           kModule);
}

absl::StatusOr<Checkpoint> ReadDistributedCheckpoint(
    const Folder& folder, const std::string& path, const FilePtr& index,
    const ReadOptions& options, uint64_t& pickle_work, const Context& context) {
  DistributedIndex contents(pickle_work, context);
  RETURN_IF_ERROR(contents.Open(folder, path, index));
  Checkpoint checkpoint{.format = "pytorch-distributed"};
  TensorTally tally(context);
  for (const DistributedIndex::Item& item : contents.items()) {
    if (!item.is_tensor()) {
      // Any object is saved whole, with whatever tensors it holds.
      ASSIGN_OR_RETURN(const FilePtr file, contents.OpenValue(item));
      absl::StatusOr<Checkpoint> inner =
          ReadPytorch(file,
                      {.spill_area = options.spill_area,
                       .numpy_arrays = options.numpy_arrays},
                      pickle_work, context);
      RETURN_IF_ERROR(
          Annotate(inner.status(), absl::StrCat("entry ", Quote(item.name),
                                                " in ", Quote(file->name()))));
      RETURN_IF_ERROR(
          AddNested(item.name, *std::move(inner), tally, checkpoint));
      continue;
    }
    RETURN_IF_ERROR(tally.Add(item.name));
    NamedTensor named{.name = item.name, .source_names = {item.name}};
    absl::StatusOr<LazyTensor> tensor = contents.MakeTensor(item);
    if (HasReason(tensor.status(), reason::kTensorUnsupported)) {
      named.unsupported_reason = std::string(tensor.status().message());
    } else {
      RETURN_IF_ERROR(InTensor(tensor.status(), item.name));
      named.tensor = *std::move(tensor);
    }
    checkpoint.tensors.push_back(std::move(named));
  }
  if (const std::string* name = FindRepeatedName(checkpoint.tensors)) {
    return Error(reason::kNameCollision, "two tensors have the name ",
                 Quote(*name), "; save the checkpoint with distinct keys");
  }
  return checkpoint;
}

absl::StatusOr<Config> ReadDistributedConfig(const Folder& folder,
                                             const std::string& path,
                                             const FilePtr& index,
                                             absl::string_view top_level_key,
                                             uint64_t& pickle_work,
                                             const Context& context) {
  DistributedIndex contents(pickle_work, context);
  RETURN_IF_ERROR(contents.Open(folder, path, index));
  ConfigBuilder builder(context.limits());
  v1::ConfigEntry root;
  root.mutable_map_value();
  RETURN_IF_ERROR(builder.Open("", std::move(root)));
  std::vector<std::string> other_keys;
  for (const DistributedIndex::Item& item : contents.items()) {
    const std::optional<absl::string_view> name =
        top_level_key.empty() ? absl::string_view(item.name)
                              : NameUnder(top_level_key, item.name);
    if (!name.has_value() && item.name != top_level_key) {
      other_keys.push_back(item.name.substr(0, item.name.find('.')));
    } else if (!item.is_tensor()) {
      ASSIGN_OR_RETURN(const FilePtr file, contents.OpenValue(item));
      ASSIGN_OR_RETURN(Config values,
                       ReadPytorchConfig(file, {}, pickle_work, context));
      if (!name.has_value()) return values;
      RETURN_IF_ERROR(AddValues(*name, std::move(values), builder));
    }
  }
  if (!top_level_key.empty() && other_keys.size() == contents.items().size()) {
    return KeyNotFound(top_level_key, std::move(other_keys));
  }
  return std::move(builder).Finish();
}

void WarnOfRankSlices(absl::string_view file_name, Checkpoint& checkpoint) {
  // HuggingFaceStorageWriter gives whole files this key too, but no such name.
  if (!checkpoint.metadata.contains("DCP_SHARDING_INFO") ||
      !absl::StartsWith(file_name, "shard-")) {
    return;
  }
  checkpoint.warnings.emplace_back(
      "the file is one rank's part of a distributed checkpoint, so its tensors "
      "may be slices; join the ranks' files with torch's "
      "consolidate_safetensors_files");
}

void WarnOfLoneChunk(absl::string_view head, Checkpoint& checkpoint) {
  // torch.save gives its archive this name only when it writes to an open file,
  // as it does for a chunk. Such a file is valid too, so it cannot be refused.
  constexpr absl::string_view kUnnamedArchive = "archive/data.pkl";
  if (!LooksLikeZip(head) ||
      head.find(kUnnamedArchive) != kZipLocalHeaderBytes) {
    return;
  }
  checkpoint.warnings.emplace_back(
      "the file holds one tensor without a name; if it is a .distcp file of a "
      "distributed checkpoint, that may be a slice of a weight, so open or "
      "upload the whole folder that it came from");
}

}  // namespace loadstone
