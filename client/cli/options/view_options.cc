#include "client/cli/options/view_options.h"

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "client/cli/options/adapter_options.h"
#include "client/cli/options/json_file.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/data_type.h"

namespace loadstone::cli {
namespace {

using Edit = absl::Status (*)(v1::View& view, const std::string& value);

Option Editing(v1::View& view, std::string names, std::string value_name,
               std::string help, Edit edit) {
  return {
      std::move(names), std::move(value_name), std::move(help),
      [&view, edit](const std::string& value) { return edit(view, value); }};
}

// The text before and after the last '='. With none, all of it is after.
std::pair<std::string, std::string> SplitAtEquals(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

// --view and --set.
Options ViewFileOptions(v1::View& view) {
  const auto parameters = std::make_shared<ViewParameters>();
  return {{"--view", "FILE", "A View message as JSON",
           [&view, parameters](const std::string& path) {
             v1::View more;
             RETURN_IF_ERROR(ReadViewFile(path, *parameters, more));
             view.MergeFrom(more);
             return absl::OkStatus();
           }},
          {.names = "--set",
           .value_name = "NAME=VALUE",
           .help = "Set a parameter that a view file declares",
           .take =
               [parameters](const std::string& assignment) {
                 return parameters->Set(assignment);
               },
           .early = true,
           .finish = [parameters] { return parameters->CheckAllDeclared(); }}};
}

absl::Status AddRename(v1::View& view, const std::string& value) {
  const auto [pattern, replacement] = SplitAtEquals(value);
  if (!absl::StrContains(value, '=')) {
    return Error(reason::kInvalidRequest, Quote(value),
                 " has no '='; write PATTERN=REPLACEMENT as one argument");
  }
  v1::Rename& rename = *view.add_steps()->mutable_rename();
  rename.set_pattern(pattern);
  rename.set_replacement(replacement);
  return absl::OkStatus();
}

absl::Status AddCast(v1::View& view, const std::string& value) {
  const auto [pattern, name] = SplitAtEquals(value);
  const auto type = ParseDataType(absl::AsciiStrToUpper(name));
  if (!type.has_value()) {
    std::vector<std::string> known;
    for (int each = DATA_TYPE_BOOL; each < DATA_TYPE_STRING; ++each) {
      known.push_back(
          absl::AsciiStrToLower(DataTypeName(static_cast<DataType>(each))));
    }
    return Error(reason::kInvalidRequest, Quote(name), " is not one of ",
                 absl::StrJoin(known, ", "));
  }
  v1::Cast& cast = *view.add_steps()->mutable_cast();
  cast.set_pattern(pattern);
  cast.set_dtype(*type);
  // With a pattern, the cast applies to every match, whatever its type.
  cast.set_any_kind(!pattern.empty());
  return absl::OkStatus();
}

absl::Status AddQuantize(v1::View& view, const std::string& value) {
  const auto [pattern, name] = SplitAtEquals(value);
  v1::Quantize& quantize = *view.add_steps()->mutable_quantize();
  quantize.set_pattern(pattern);
  quantize.set_scheme(name == "fp8-channel" ? v1::Quantize::SCHEME_FP8_CHANNEL
                                            : v1::Quantize::SCHEME_FP8_BLOCK);
  if (name == "fp8-channel" || name == "fp8-block") return absl::OkStatus();
  absl::string_view digits = name;
  uint32_t side = 0;
  if (!absl::ConsumePrefix(&digits, "fp8-block-") ||
      !absl::SimpleAtoi(digits, &side) || side == 0) {
    return Error(reason::kInvalidRequest, Quote(name),
                 " is not fp8-channel, fp8-block or, for blocks of another "
                 "side than 128, such as fp8-block-64");
  }
  quantize.set_block_size(side);
  return absl::OkStatus();
}

// It is taken before the other options, so that their steps see the plain
// model.
Option DequantizeOption(v1::View& view) {
  Option option = Editing(
      view, "--dequantize", "TYPE",
      "First decode quantized weights to f16, bf16, f32 or f64",
      [](v1::View& edited, const std::string& name) {
        const auto type = ParseDataType(absl::AsciiStrToUpper(name));
        if (!type.has_value() || !IsFloat(*type) || BitWidth(*type) < 16) {
          return Error(reason::kInvalidRequest, Quote(name),
                       " is not one of f16, bf16, f32, f64");
        }
        edited.add_steps()->mutable_dequantize()->set_dtype(*type);
        return absl::OkStatus();
      });
  option.early = true;
  return option;
}

absl::Status AddPrecision(v1::View& view, const std::string& value) {
  ASSIGN_OR_RETURN(const Precision precision, ParsePrecision(value));
  view.add_steps()->mutable_cast()->set_dtype(precision.floats);
  view.add_steps()->mutable_cast()->set_dtype(precision.integers);
  return absl::OkStatus();
}

absl::Status FixDimension(v1::View& view, const std::string& value) {
  const auto [name, number] = SplitAtEquals(value);
  int64_t extent = 0;
  if (name.empty() || !absl::SimpleAtoi(number, &extent)) {
    return Error(reason::kInvalidRequest, Quote(value),
                 " is not NAME=NUMBER, such as batch=1");
  }
  (*view.mutable_graph()->mutable_dimensions())[name] = extent;
  return absl::OkStatus();
}

// --select and --exclude. A run of them makes one step, so that two --select
// flags keep both sets; a step from a file is never widened.
Options SelectOptions(v1::View& view) {
  const auto step = [&view, own = std::make_shared<int>(-1)]() -> v1::Select& {
    if (*own != view.steps_size()) view.add_steps();
    *own = view.steps_size();
    return *view.mutable_steps(*own - 1)->mutable_select();
  };
  return {{"--select", "PATTERN", "Keep only tensors that match",
           [step](const std::string& pattern) {
             step().add_include(pattern);
             return absl::OkStatus();
           }},
          {"--exclude", "PATTERN", "Leave out tensors that match",
           [step](const std::string& pattern) {
             step().add_exclude(pattern);
             return absl::OkStatus();
           }}};
}

}  // namespace

absl::StatusOr<Precision> ParsePrecision(const std::string& name) {
  if (name == "half") return Precision{DATA_TYPE_F16, DATA_TYPE_I16};
  if (name == "full") return Precision{DATA_TYPE_F32, DATA_TYPE_I32};
  if (name == "double") return Precision{DATA_TYPE_F64, DATA_TYPE_I64};
  return Error(reason::kInvalidRequest, Quote(name),
               " is not one of half, full, double");
}

Options WithViewOptions(Options options, v1::View& view) {
  const std::string group = "View (steps apply in the order given)";
  AddGroup(options, group, ViewFileOptions(view));
  AddGroup(options, group, {DequantizeOption(view)});
  AddGroup(options, group,
           {Editing(view, "--top-level-key", "KEY",
                    "Start from this entry, such as state_dict",
                    [](v1::View& edited, const std::string& key) {
                      edited.set_top_level_key(key);
                      return absl::OkStatus();
                    }),
            Editing(view, "--variant", "NAME",
                    "Read a folder's files of this variant, such as fp16",
                    [](v1::View& edited, const std::string& variant) {
                      edited.set_variant(variant);
                      return absl::OkStatus();
                    }),
            Editing(view, "--numpy-arrays", "",
                    "List a pickle's NumPy arrays as tensors too",
                    [](v1::View& edited, const std::string&) {
                      edited.set_numpy_arrays(true);
                      return absl::OkStatus();
                    })});
  AddGroup(options, group, AdapterOptions(view));
  AddGroup(options, group, SelectOptions(view));
  AddGroup(
      options, group,
      {Editing(view, "--rename", "PATTERN=TEXT",
               "Replace matches in names; $1 is a group", AddRename),
       Editing(view, "--renumber", "", "Close gaps in numbered layers",
               [](v1::View& edited, const std::string&) {
                 edited.add_steps()->mutable_renumber();
                 return absl::OkStatus();
               }),
       Editing(view, "--transpose", "PATTERN",
               "Swap the last two axes of tensors that match",
               [](v1::View& edited, const std::string& pattern) {
                 edited.add_steps()->mutable_permute()->set_pattern(pattern);
                 return absl::OkStatus();
               }),
       Editing(view, "--cast", "[PATTERN=]TYPE",
               "Convert all floats (f32, bf16, ...) or all integers (i32, "
               "...), or whatever matches",
               AddCast),
       Editing(view, "--precision", "NAME",
               "half (f16, i16), full (f32, i32) or double (f64, i64)",
               AddPrecision),
       Editing(view, "--quantize", "[PATTERN=]SCHEME",
               "Quantize linear layers, or matrices that match: fp8-channel, "
               "fp8-block or fp8-block-SIDE",
               AddQuantize)});
  AddGroup(
      options, "ONNX graph",
      {Editing(view, "--graph", "", "Start from the normalised graph's weights",
               [](v1::View& edited, const std::string&) {
                 edited.mutable_graph();
                 return absl::OkStatus();
               })});
  return WithGraphOptions(std::move(options), view);
}

Options WithGraphOptions(Options options, v1::View& view) {
  AddGroup(options, "ONNX graph",
           {Editing(view, "--dim", "NAME=N",
                    "Fix a symbolic dimension, such as batch=1", FixDimension),
            Editing(view, "--free-zero-dims", "",
                    "Take an input's extent of 0 to mean any extent",
                    [](v1::View& edited, const std::string&) {
                      edited.mutable_graph()->set_free_zero_dimensions(true);
                      return absl::OkStatus();
                    }),
            Editing(view, "--disable-pass", "NAME", "Leave out a pass",
                    [](v1::View& edited, const std::string& name) {
                      edited.mutable_graph()->add_disabled_passes(name);
                      return absl::OkStatus();
                    }),
            Editing(view, "--enable-pass", "NAME",
                    "Run a pass that is off by default",
                    [](v1::View& edited, const std::string& name) {
                      edited.mutable_graph()->add_enabled_passes(name);
                      return absl::OkStatus();
                    })});
  return options;
}

}  // namespace loadstone::cli
