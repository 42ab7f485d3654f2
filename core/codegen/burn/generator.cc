#include "core/codegen/burn/generator.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "core/base/heap_meter.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/codegen/burn/block_writer.h"
#include "core/codegen/burn/crate_writer.h"
#include "core/codegen/burn/interface.h"
#include "core/codegen/burn/partition.h"
#include "core/codegen/burn/respell.h"
#include "core/codegen/burn/rust_text.h"
#include "core/codegen/burn/structure/structure.h"
#include "core/codegen/burn/term.h"
#include "core/codegen/burn/translator.h"
#include "core/codegen/burn/weights.h"
#include "core/formats/burnpack/writer.h"

namespace loadstone::burn {

namespace {

constexpr size_t kMaxCrateNameBytes = 64;

// The crates that ours names, and names that Cargo keeps.
constexpr absl::string_view kReservedNames =
    " alloc build burn burn_store core deps examples incremental proc_macro "
    "std test ";

absl::Status CheckCrateName(absl::string_view name) {
  const std::string identifier = absl::StrReplaceAll(name, {{"-", "_"}});
  const auto allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
  };
  if (name.size() > kMaxCrateNameBytes || !absl::ascii_islower(name[0]) ||
      !absl::c_all_of(identifier, allowed) ||
      absl::StrContains(identifier, "__")) {
    return Error(reason::kInvalidRequest, Quote(name),
                 " cannot name a crate; start with a lower-case letter and use "
                 "at most ",
                 kMaxCrateNameBytes,
                 " such letters, digits and single '-' or '_'");
  }
  if (IsKeyword(identifier) ||
      absl::StrContains(kReservedNames, absl::StrCat(" ", identifier, " "))) {
    return Error(reason::kInvalidRequest, "the crate name ", Quote(name),
                 " means something to Rust, Cargo or Burn; choose another");
  }
  return absl::OkStatus();
}

absl::Status CheckPrecision(DataType precision) {
  if (precision == DATA_TYPE_UNSPECIFIED ||
      (IsFloat(precision) && IsBurnType(precision))) {
    return absl::OkStatus();
  }
  return Error(reason::kInvalidRequest, "weights cannot be stored as ",
               Quote(DataTypeName(precision)),
               "; ask for F16, BF16, F32 or F64, or for no precision");
}

// About what it takes to make the modules of `program`, or to write them.
uint64_t BytesToArrange(const Program& program) {
  constexpr uint64_t kBytesPerPortOrField = 2048;
  return WorkingBytes(program.forward.body) +
         kBytesPerPortOrField *
             (program.inputs.size() + program.outputs.size() +
              program.fields.size());
}

}  // namespace

v1::GraphOptions GraphOptionsFor(Target target, v1::GraphOptions options) {
  return target == Target::kBurn021
             ? graph::ForCodeGeneration(std::move(options))
             : graph::ForReadableCode(std::move(options));
}

absl::StatusOr<Crate> GenerateCrate(const graph::NormalizedModel& normalized,
                                    const CrateOptions& options,
                                    const Context& context) {
  const std::string name =
      options.crate_name.empty() ? "model" : options.crate_name;
  RETURN_IF_ERROR(CheckCrateName(name));
  RETURN_IF_ERROR(CheckPrecision(options.precision));

  Translator translator(normalized.model, options, context);
  TranslateModel(normalized, translator);
  RETURN_IF_ERROR(translator.status());
  if (!translator.refusals().empty()) return Crate{{}, translator.refusals()};

  Program& program = translator.program();
  const uint64_t working_bytes = BytesToArrange(program);
  RETURN_IF_ERROR(ExpectMemory(working_bytes, context));
  Respell(program, options.target);
  ASSIGN_OR_RETURN(const std::vector<Module> modules,
                   options.target == Target::kBurn021
                       ? Partition(program)
                       : Structure(normalized.model, program, context));
  ASSIGN_OR_RETURN(
      const StoredWeights weights,
      CollectWeights(modules[0].weights, options.precision, context));
  ASSIGN_OR_RETURN(OutputFile burnpack,
                   WriteBurnpack(kWeightsPath, weights.tensors, {}));
  RETURN_IF_ERROR(ExpectMemory(working_bytes, context));
  Crate crate;
  ASSIGN_OR_RETURN(crate.files,
                   WriteSources(name, options.target, program, modules,
                                weights.float_types, context));
  crate.files.push_back(std::move(burnpack));
  crate.warnings = translator.warnings();
  return crate;
}

}  // namespace loadstone::burn
