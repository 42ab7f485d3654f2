// Merges an adapter into a model, folds weight norm, and reads the results.
//
// The input has sections that the line "--" divides: the model's tensors, the
// adapter's, and then optionally adapter_config.json, the model's config.json
// and diffusers' metadata. A tensor is a line "NAME TYPE EXTENT...".

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/view/lora/merge_inputs.h"
#include "core/view/lora/ties.h"
#include "core/view/view.h"
#include "tests/fuzz/read_model.h"

namespace loadstone::fuzz {
namespace {

Checkpoint ListedTensors(absl::string_view lines) {
  // Tensors of one type and shape on every eighth line are tied.
  static const FilePtr kBytes =
      MakeMemoryFile("bytes", std::string(8192, '\x3c'));
  Checkpoint checkpoint;
  std::set<absl::string_view> names;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::vector<absl::string_view> words = absl::StrSplit(line, ' ');
    if (words.size() < 2 || !IsValidUtf8(words[0]) ||
        !names.insert(words[0]).second) {
      continue;
    }
    Shape shape(words.size() - 2);
    for (size_t i = 0; i < shape.size(); ++i) {
      if (!absl::SimpleAtoi(words[i + 2], &shape[i])) shape[i] = 1;
    }
    const auto tensor = LazyTensor::Stored(
        kBytes, names.size() % 8,
        ParseDataType(words[1]).value_or(DATA_TYPE_F32), std::move(shape));
    NamedTensor& named = checkpoint.tensors.emplace_back();
    named.name = std::string(words[0]);
    named.source_names = {named.name};
    if (tensor.ok()) {
      named.tensor = *tensor;
    } else {
      named.unsupported_reason = "it is too large";
    }
  }
  PutInViewOrder(checkpoint.tensors);
  return checkpoint;
}

void MergeAndRead(const std::string& input) {
  std::vector<std::string> sections = absl::StrSplit(input, "\n--\n");
  sections.resize(5);
  const auto file_of = [&](size_t i) {
    return sections[i].empty() ? nullptr : MakeMemoryFile("json", sections[i]);
  };
  const Context context(SmallLimits());
  const Checkpoint model = ListedTensors(sections[0]);
  Checkpoint stored = ListedTensors(sections[1]);
  if (IsValidUtf8(sections[4]))
    stored.metadata["lora_adapter_metadata"] = sections[4];
  auto adapter = ViewAsStored(
      std::make_shared<const Checkpoint>(std::move(stored)), context);
  if (!Succeeded(adapter.status())) return;
  MergeInputs inputs = {.model_config = file_of(3)};
  inputs.adapters["a"] = {
      std::make_shared<const ResolvedView>(*std::move(adapter)), file_of(2)};

  std::vector<v1::View> views(4);
  views[0].add_steps()->mutable_merge_lora()->set_adapter("a");
  views[1] = views[0];
  views[1].MergeFrom(views[0]);
  views[2] = views[0];
  views[2].mutable_steps(0)->mutable_merge_lora()->set_component("unet");
  views[3].add_steps()->mutable_fold_weight_norm();
  for (const v1::View& view : views) {
    const auto merged =
        ApplyView({ViewPart{.checkpoint = &model}}, view, context, &inputs);
    Require(!absl::IsInternal(merged.status()));
    if (!Succeeded(merged.status())) continue;
    for (const std::string& warning : merged->warnings())
      Require(IsValidUtf8(warning));
    for (const NamedTensor& named : merged->tensors()) {
      const absl::Status status = FillString(*named.tensor, context).status();
      Require(status.ok() || HasReason(status, reason::kValueOutOfRange));
    }
    if (view::lora::NeedsUntiedConfig(merged->tensors(), {}))
      view::lora::UntiedConfig(sections[3]);
  }
}

}  // namespace
}  // namespace loadstone::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  loadstone::fuzz::MergeAndRead(loadstone::fuzz::BytesOf(data, size));
  return 0;
}
