#include "tests/view/support.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/formats/quantized/recognize.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"

namespace loadstone {

Checkpoint MakeCheckpoint(absl::string_view line) {
  Checkpoint checkpoint{.format = "test"};
  for (const auto word : absl::StrSplit(line, ' ', absl::SkipEmpty())) {
    std::vector<std::string> fields = absl::StrSplit(word, ':');
    if (fields.size() < 2) fields.emplace_back("1");
    if (fields.size() < 3) fields.emplace_back("F32");
    NamedTensor& named = checkpoint.tensors.emplace_back();
    named.name = fields[0];
    named.source_names = {fields[0]};
    named.parameter_id = checkpoint.tensors.size();
    if (fields[1] == "?") {
      named.unsupported_reason = "it is sparse";
      continue;
    }
    Shape shape;
    for (const auto extent :
         absl::StrSplit(fields[1], 'x', absl::SkipEmpty())) {
      shape.push_back(std::stoll(std::string(extent)));
    }
    const DataType dtype = ParseDataType(fields[2]).value();
    const std::string zeros(ByteSize(dtype, shape).value(), '\0');
    named.tensor = LazyTensor::FromBytes(zeros, dtype, shape).value();
  }
  EXPECT_TRUE(
      quantized::RecognizeEncodings(checkpoint, nullptr, "", Context()).ok());
  return checkpoint;
}

v1::View MakeView(const std::vector<std::string>& steps) {
  v1::View view;
  for (const std::string& step : steps) {
    EXPECT_TRUE(
        google::protobuf::TextFormat::ParseFromString(step, view.add_steps()))
        << step;
  }
  return view;
}

absl::StatusOr<ResolvedView> Resolve(absl::string_view line,
                                     const std::vector<std::string>& steps,
                                     const Limits& limits) {
  return ApplyView(MakeCheckpoint(line), MakeView(steps), Context(limits));
}

std::string LineOf(const ResolvedView& view) {
  std::vector<std::string> words;
  for (const NamedTensor& named : view.tensors()) {
    std::string& word = words.emplace_back(named.name);
    const bool is_f32 = named.tensor->dtype() == DATA_TYPE_F32;
    if (is_f32 && named.tensor->shape() == Shape{1}) continue;
    absl::StrAppend(&word, ":", absl::StrJoin(named.tensor->shape(), "x"));
    if (!is_f32)
      absl::StrAppend(&word, ":", DataTypeName(named.tensor->dtype()));
  }
  for (const NamedTensor& named : view.unsupported()) {
    words.push_back(named.name + ":?");
  }
  return absl::StrJoin(words, " ");
}

}  // namespace loadstone
