#include "client/cli/output/diff_text.h"

#include <cstdint>
#include <iostream>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/shape.h"
#include "google/protobuf/util/json_util.h"

namespace loadstone::cli {
namespace {

using v1::TensorDiff;

// "qkv.weight[0:192] transposed".
std::string PartText(const v1::TensorOrigin::Part& part) {
  std::string text = part.name();
  if (part.has_slice()) {
    absl::StrAppend(&text, part.slice().axis() == 0 ? "[" : "[..., ",
                    part.slice().start(), ":", part.slice().stop(), "]");
  }
  if (part.axes_size() == 2) {
    text += " transposed";
  } else if (!part.axes().empty()) {
    absl::StrAppend(&text, " permuted (", absl::StrJoin(part.axes(), ", "),
                    ")");
  }
  return part.has_reshape() ? text + " reshaped" : text;
}

std::string OriginText(const v1::TensorOrigin& origin) {
  constexpr int kMostParts = 4;
  std::string text = "is A's ";
  for (int i = 0; i < origin.parts_size() && i < kMostParts; ++i) {
    absl::StrAppend(&text, i == 0 ? "" : ", ", PartText(origin.parts(i)));
  }
  if (origin.parts_size() > kMostParts) {
    absl::StrAppend(&text, " and ", origin.parts_size() - kMostParts, " more");
  }
  if (origin.parts_size() > 1) {
    absl::StrAppend(&text, " joined along axis ", origin.axis());
  }
  if (!origin.undecided()) return text;
  text += "; undecided: ";
  if (origin.alternatives().empty()) return text + "its values are too alike";
  return absl::StrCat(text, "equal values are also in ",
                      absl::StrJoin(origin.alternatives(), ", "));
}

std::string SideText(const TensorDiff::Type& type) {
  return absl::StrCat(DataTypeName(type.dtype()), " ", ShapeText(type.shape()));
}

std::string DetailText(const TensorDiff& tensor) {
  std::string text = SideText(tensor.has_a() ? tensor.a() : tensor.b());
  if (tensor.has_a() && tensor.has_b() && text != SideText(tensor.b())) {
    absl::StrAppend(&text, " in A, ", SideText(tensor.b()), " in B");
  }
  if (tensor.has_max_absolute_difference()) {
    absl::StrAppendFormat(&text, "; largest difference %.3g, relative %.3g",
                          tensor.max_absolute_difference(),
                          tensor.max_relative_difference());
  }
  if (tensor.differing_count() > 0) {
    absl::StrAppend(&text, "; ", CountText(tensor.differing_count(), "value"),
                    " out of tolerance");
  }
  if (tensor.has_origin()) {
    absl::StrAppend(&text, "; ", OriginText(tensor.origin()));
  } else if (!tensor.reordered_from().empty()) {
    absl::StrAppend(&text, "; has the values of A's ", tensor.reordered_from(),
                    " in another order");
  }
  return text;
}

std::string KindText(TensorDiff::Kind kind) {
  switch (kind) {
    case TensorDiff::KIND_ONLY_IN_A:
      return "only in A";
    case TensorDiff::KIND_ONLY_IN_B:
      return "only in B";
    case TensorDiff::KIND_SHAPE:
      return "other shape";
    case TensorDiff::KIND_DTYPE:
      return "other type";
    case TensorDiff::KIND_WITHIN_TOLERANCE:
      return "within tolerance";
    default:
      return "different";
  }
}

absl::StatusOr<std::string> JsonLine(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  const auto status =
      google::protobuf::util::MessageToJsonString(message, &json, options);
  if (status.ok()) return json;
  return Error(reason::kInternalError,
               "the view has no JSON form: ", status.ToString());
}

}  // namespace

void PrintDiff(const v1::DiffModelsResponse& diff) {
  std::set<std::string> sources;
  uint64_t found = 0;
  uint64_t undecided = 0;
  for (const TensorDiff& tensor : diff.tensors()) {
    for (const auto& part : tensor.origin().parts())
      sources.insert(part.name());
    found += tensor.has_origin() ? 1 : 0;
    undecided += tensor.origin().undecided() ? 1 : 0;
  }
  std::vector<std::vector<std::string>> rows;
  std::map<TensorDiff::Kind, uint64_t> counts;
  for (const TensorDiff& tensor : diff.tensors()) {
    ++counts[tensor.kind()];
    // The line of the tensor that it became names it.
    if (!tensor.has_b() && sources.contains(tensor.name())) continue;
    rows.push_back(
        {KindText(tensor.kind()), tensor.name(), DetailText(tensor)});
  }
  const bool any_rows = !rows.empty();
  PrintTable("lll", std::move(rows));
  std::cout << (any_rows ? "\n" : "") << CountText(diff.equal_count())
            << " equal";
  for (const auto& [kind, count] : counts) {
    std::cout << ", " << CountText(count) << " " << KindText(kind);
  }
  std::cout << '\n';
  if (found == 0) return;
  std::cout << "Found the values of " << CountText(found, "tensor")
            << " of B in A (" << CountText(undecided)
            << " undecided), and not of " << CountText(diff.unexplained_count())
            << '\n';
}

absl::StatusOr<std::string> ViewFileText(v1::View view_of_a,
                                         const v1::DiffModelsResponse& diff) {
  std::string text;
  for (const TensorDiff& tensor : diff.tensors()) {
    if (tensor.origin().undecided()) {
      absl::StrAppend(&text, "// Check: ", Printable(tensor.name()), " ",
                      Printable(OriginText(tensor.origin())), "\n");
    } else if (tensor.has_b() && !tensor.has_origin() &&
               tensor.kind() != TensorDiff::KIND_WITHIN_TOLERANCE) {
      absl::StrAppend(&text, "// Not reproduced: ", Printable(tensor.name()),
                      "\n");
    }
  }
  view_of_a.mutable_steps()->MergeFrom(diff.steps());
  std::vector<std::string> steps;
  for (const v1::Step& step : view_of_a.steps()) {
    ASSIGN_OR_RETURN(steps.emplace_back(), JsonLine(step));
  }
  // The steps go after the view's other fields, before its closing brace.
  view_of_a.clear_steps();
  ASSIGN_OR_RETURN(std::string others, JsonLine(view_of_a));
  others.pop_back();
  return absl::StrCat(text, others, others == "{" ? "" : ", ",
                      "\"steps\": [\n  ", absl::StrJoin(steps, ",\n  "),
                      "\n]}\n");
}

}  // namespace loadstone::cli
