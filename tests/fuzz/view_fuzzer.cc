// The input is a serialized View. If it is not one, its lines are taken for a
// pattern, a replacement and a name.

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"
#include "core/tensor/fill.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/tree.h"
#include "core/view/view.h"
#include "google/protobuf/stubs/logging.h"

namespace loadstone {
namespace {

void Require(bool invariant) {
  if (!invariant) std::abort();
}

Checkpoint MakeModel() {
  const struct {
    const char* name;
    DataType dtype;
    Shape shape;
  } rows[] = {{"a.0.weight", DATA_TYPE_F32, {4, 6}},
              {"a.2.weight", DATA_TYPE_F32, {4, 6}},
              {"a.2.bias", DATA_TYPE_BF16, {4}},
              {"a.2.q_proj.weight", DATA_TYPE_BF16, {16, 32}},
              {"b", DATA_TYPE_I64, {}},
              {"b.running_mean", DATA_TYPE_F16, {2, 0, 3}},
              {"é.07", DATA_TYPE_I4, {3, 1, 5}}};
  Checkpoint model;
  for (const auto& row : rows) {
    std::string bytes(*ByteSize(row.dtype, row.shape), '\0');
    for (size_t i = 0; i < bytes.size(); ++i) {
      bytes[i] = static_cast<char>(i * 7 % 67);
    }
    model.tensors.push_back(
        {.name = row.name,
         .tensor = *LazyTensor::FromBytes(bytes, row.dtype, row.shape),
         .source_names = {row.name}});
  }
  model.tensors.push_back({.name = "s", .unsupported_reason = "it is sparse"});
  return model;
}

// The adapter "l", for the model's q_proj.
MergeInputs MakeAdapters(const Context& context) {
  Checkpoint adapter;
  for (const bool is_down : {true, false}) {
    const Shape shape = is_down ? Shape{2, 32} : Shape{16, 2};
    const std::string bytes(*ByteSize(DATA_TYPE_F16, shape), '\x3c');
    adapter.tensors.push_back(
        {.name = absl::StrCat(kPeftKeyPrefix, "a.2.q_proj.lora_",
                              is_down ? "A" : "B", ".weight"),
         .tensor = *LazyTensor::FromBytes(bytes, DATA_TYPE_F16, shape)});
  }
  MergeInputs inputs;
  inputs.adapters["l"] = {
      std::make_shared<const ResolvedView>(
          ApplyView(adapter, {}, context).value()),
      MakeMemoryFile(kAdapterConfigName,
                     R"({"peft_type": "LORA", "r": 2, "lora_alpha": 4})")};
  return inputs;
}

Limits SmallLimits() {
  Limits limits;
  limits.tensors.value = 256;
  limits.steps.value = 16;
  limits.name_bytes.value = 128;
  limits.broadcast_bytes.value = 4 * kKiB;
  return limits;
}

void Exercise(const ResolvedView& view, const Context& context) {
  Require(IsValidUtf8(view.CheckFits().message()));
  for (const std::string& warning : view.warnings()) {
    Require(IsValidUtf8(warning));
  }
  for (size_t i = 0; i < view.tensors().size(); ++i) {
    const NamedTensor& named = view.tensors()[i];
    Require(IsValidUtf8(named.name) && view.Find(named.name).value() == i);
    const auto bytes = FillString(*named.tensor, context);
    const auto original =
        FillString(*view.tensors()[view.OriginalOf(i)].tensor, context);
    Require(bytes.value_or("") == original.value_or(""));
    // A computed element must not depend on the range that asks for it.
    if (!bytes.ok()) continue;
    const size_t offset = bytes->size() / 3;
    std::string part(bytes->size() / 2, '\0');
    Require(Fill(*named.tensor, offset, absl::MakeSpan(part), context).ok() &&
            part == bytes->substr(offset, part.size()));
  }
  const Tree tree(view);
  size_t leaves = 0;
  for (uint64_t i = 0; i < tree.node_count(); ++i) {
    const v1::TreeNode node = tree.Node(i);
    leaves += node.has_tensor() || !node.unsupported_reason().empty();
  }
  Require(leaves == view.tensors().size() + view.unsupported().size());
}

void Run(absl::string_view input) {
  const google::protobuf::LogSilencer silencer;
  Checkpoint model = MakeModel();
  v1::View view;
  if (!view.ParseFromArray(input.data(), static_cast<int>(input.size()))) {
    std::vector<std::string> lines = absl::StrSplit(input, '\n');
    lines.resize(3);
    view.Clear();
    v1::Rename& rename = *view.add_steps()->mutable_rename();
    rename.set_pattern(lines[0]);
    rename.set_replacement(lines[1]);
    model.tensors.resize(1);
    if (IsValidUtf8(lines[2])) model.tensors[0].name = lines[2];
  }
  const Context context(SmallLimits());
  static const auto* const adapters = new MergeInputs(MakeAdapters(context));
  for (v1::Step& step : *view.mutable_steps()) {
    if (step.has_merge_lora()) step.mutable_merge_lora()->set_adapter("l");
  }
  const absl::StatusOr<ResolvedView> resolved =
      ApplyView({ViewPart{.checkpoint = &model}}, view, context, adapters);
  Require(IsValidUtf8(resolved.status().message()));
  if (resolved.ok()) Exercise(*resolved, context);
}

}  // namespace
}  // namespace loadstone

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  loadstone::Run({reinterpret_cast<const char*>(data), size});
  return 0;
}
