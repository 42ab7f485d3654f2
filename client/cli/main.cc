#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/cli/commands/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/options/common_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace loadstone::cli {
namespace {

constexpr int kUsageError = 2;

// Puts each help text in a column of its own, wrapped to the usual width.
class HelpFormatter : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string value = option->get_type_name();
    return value.empty() ? "" : " " + value;
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    constexpr size_t kWidth = 50;
    std::string text = option->get_description();
    for (size_t line = 0; text.size() - line > kWidth;) {
      const size_t space = text.rfind(' ', line + kWidth);
      if (space == std::string::npos || space < line) break;
      text[space] = '\n';
      line = space + 1;
    }
    return text;
  }
};

class CommandLine {
 public:
  CommandLine()
      : app_("Reads, converts and uploads models through a Loadstone server.",
             "loadstone") {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.set_version_flag("--version", "loadstone " LOADSTONE_VERSION);
    app_.require_subcommand(0, 1);
    Declare(app_, common_.Declare());
    for (const CommandEntry& entry : AllCommands()) {
      CLI::App& parser = *app_.add_subcommand(entry.name, entry.summary);
      parser.group("Commands");
      parser.footer(absl::StrCat("Example:\n  loadstone ", entry.name, " ",
                                 entry.example));
      const std::unique_ptr<Command>& command = commands_[&parser] =
          entry.make();
      Declare(parser, command->DeclareOptions());
      Declare(parser, common_.Declare());
    }
    app_.footer("Run 'loadstone COMMAND --help' for a command's options.");
  }

  // Returns the exit code.
  int Run(std::vector<std::string> words, const std::stop_token& stop) {
    if (const absl::Status status = PutCommandFirst(words); !status.ok()) {
      return Report(status, kUsageError);
    }
    given_.insert(words.begin(), words.end());
    std::reverse(words.begin(), words.end());
    // The parser reports by exception, even a request for help.
    try {
      app_.parse(words);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      return Report(absl::InvalidArgumentError(absl::StrCat(
                        error.what(), "; --help lists the options")),
                    kUsageError);
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kUsageError;
    }
    const CLI::App& parser = *app_.get_subcommands().front();
    if (parser.count("--local") > 0 && parser.count("--server") > 0) {
      return Report(
          absl::InvalidArgumentError("give --local or --server, not both"),
          kUsageError);
    }
    if (const absl::Status status = TakeValues(parser); !status.ok()) {
      return Report(status, kUsageError);
    }
    Command& command = *commands_.at(&parser);
    const absl::StatusOr<Invocation> invocation =
        common_.MakeInvocation(command, NamedModels(parser), stop);
    if (!invocation.ok()) return Report(invocation.status(), kUsageError);
    absl::Status status = command.Run(*invocation);
    DieIfInterrupted();
    if (!std::cout.flush()) {
      status.Update(Error(reason::kIoError, "could not write the output"));
    }
    return status.ok() ? EXIT_SUCCESS : Report(status, EXIT_FAILURE);
  }

 private:
  static int Report(const absl::Status& failure, int exit_code) {
    PrintError(failure);
    return exit_code;
  }

  void Declare(CLI::App& parser, Options options) {
    for (Option& option : options) {
      const bool positional = !absl::StartsWith(option.names, "-");
      std::string help = option.help;
      if (!option.variable.empty()) {
        absl::StrAppend(&help, " [$", option.variable, "]");
      }
      CLI::Option* parsed = nullptr;
      if (!positional && option.value_name.empty()) {
        parsed = parser.add_flag(option.names)->disable_flag_override();
      } else {
        parsed = parser.add_option(option.names)->type_name(option.value_name);
      }
      if (!positional) {
        parsed->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      } else if (option.count == Option::Count::kAny) {
        parsed->expected(1, -1)->allow_extra_args();
      }
      parsed->description(help)->group(option.group);
      parsed->required(option.count == Option::Count::kRequired);
      options_[parsed] = std::move(option);
    }
  }

  bool TakesValue(const std::string& word) const {
    return std::any_of(options_.begin(), options_.end(), [&](const auto& each) {
      return !each.second.value_name.empty() && each.first->check_name(word);
    });
  }

  // Lets a command's options come before its name too.
  absl::Status PutCommandFirst(std::vector<std::string>& words) const {
    size_t i = 0;
    while (i < words.size() && absl::StartsWith(words[i], "-")) {
      i += TakesValue(words[i]) ? 2 : 1;
    }
    if (i >= words.size()) return absl::OkStatus();
    std::rotate(words.begin(), words.begin() + i, words.begin() + i + 1);
    std::string names;
    for (const CommandEntry& entry : AllCommands()) {
      if (words[0] == entry.name) return absl::OkStatus();
      absl::StrAppend(&names, names.empty() ? "" : ", ", entry.name);
    }
    return absl::InvalidArgumentError(
        absl::StrCat(Quote(words[0]), " is not a command; these are: ", names));
  }

  // From the environment, and then from the command line in its own order.
  absl::Status TakeValues(const CLI::App& parser) const {
    for (const CLI::Option* parsed : parser.get_options()) {
      const auto option = options_.find(parsed);
      if (option == options_.end() || option->second.variable.empty()) continue;
      const char* value = std::getenv(option->second.variable.c_str());
      if (value != nullptr && *value != '\0') {
        RETURN_IF_ERROR(option->second.take(value));
      }
    }
    std::vector<CLI::Option*> order = parser.parse_order();
    std::stable_partition(order.begin(), order.end(), [&](CLI::Option* parsed) {
      return options_.at(parsed).early;
    });
    std::map<const CLI::Option*, size_t> taken;
    for (const CLI::Option* parsed : order) {
      const size_t index = taken[parsed]++;
      const std::string value =
          index < parsed->results().size() ? parsed->results()[index] : "";
      if (parsed->get_positional() && !given_.contains(value)) {
        // The parser reads "[a]" as a list that holds "a".
        return absl::InvalidArgumentError(
            "a name in [ ] cannot be an argument; choose it with --select");
      }
      RETURN_IF_ERROR(
          Annotate(options_.at(parsed).take(value), parsed->get_name()));
    }
    for (const CLI::Option* parsed : order) {
      if (const auto& finish = options_.at(parsed).finish) {
        RETURN_IF_ERROR(Annotate(finish(), parsed->get_name()));
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::string> NamedModels(const CLI::App& parser) const {
    std::vector<std::string> models;
    for (const CLI::Option* parsed : parser.parse_order()) {
      if (options_.at(parsed).names_model)
        models.push_back(parsed->results()[0]);
    }
    return models;
  }

  CLI::App app_;
  std::set<std::string> given_;
  CommonOptions common_;
  std::map<const CLI::App*, std::unique_ptr<Command>> commands_;
  std::map<const CLI::Option*, Option> options_;
};

}  // namespace
}  // namespace loadstone::cli

int main(int argc, char** argv) {
  // gRPC frees its buffers after each message. By default glibc would return
  // them to the kernel each time, which doubles the cost of a read.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  const std::stop_token stop = loadstone::cli::CatchInterrupts();
  return loadstone::cli::CommandLine().Run({argv + 1, argv + argc}, stop);
}
