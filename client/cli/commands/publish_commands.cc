// The commands that make, show and remove published names.

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "client/cli/commands/commands.h"
#include "client/cli/options/view_options.h"
#include "client/cli/output/output.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "google/protobuf/util/json_util.h"

namespace loadstone::cli {
namespace {

// In the form that --view takes. Empty for an empty view.
std::string PublishedViewText(const v1::View& view) {
  std::string json;
  const bool printed =
      google::protobuf::util::MessageToJsonString(view, &json).ok();
  return printed && view.ByteSizeLong() > 0 ? json : "";
}

template <typename Response>
absl::Status PrintPublished(const Invocation& invocation,
                            const Response& response) {
  PrintWarnings(response.warnings());
  const v1::PublishedModel& published = response.published();
  if (invocation.json) return PrintJson(published);
  const absl::Time time =
      absl::FromUnixSeconds(published.publish_time_unix_seconds());
  std::vector<std::vector<std::string>> rows = {
      {"name", published.name()},
      {"model", published.model()},
      {"view", PublishedViewText(published.view())},
      {"size", SizeText(published.size_bytes())},
      {"published",
       absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", time, absl::UTCTimeZone())},
      {"publisher", published.publisher()},
      {"commit", published.commit()},
      {"bucket", published.bucket_address()}};
  std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
  PrintTable("ll", std::move(rows));
  return absl::OkStatus();
}

Option PublishedNameArgument(std::string& name) {
  return Text("NAME", "", name, "The published name, as ORG/NAME",
              Option::Count::kRequired);
}

class PublishCommand : public Command {
 public:
  Options DeclareOptions() override {
    return WithViewOptions(
        {PublishedNameArgument(name_), ModelArgument(model_)}, view_);
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    ASSIGN_OR_RETURN(
        const v1::PublishModelResponse response,
        invocation.client.Publish(name_, model_, view_, invocation.call));
    return PrintPublished(invocation, response);
  }

 private:
  std::string name_;
  std::string model_;
  v1::View view_;
};

class PublishedCommand : public Command {
 public:
  Options DeclareOptions() override {
    return {Text("NAME", "", name_,
                 "The name to show, or ORG/ to list the names that start so")};
  }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    if (name_.empty() || name_.ends_with('/')) return List(invocation);
    ASSIGN_OR_RETURN(const v1::GetPublishedModelResponse response,
                     invocation.client.GetPublished(name_, invocation.call));
    return PrintPublished(invocation, response);
  }

 private:
  absl::Status List(const Invocation& invocation) const {
    ASSIGN_OR_RETURN(const v1::ListModelsResponse listing,
                     invocation.client.ListPublished(name_, invocation.call));
    if (invocation.json) return PrintJson(listing);
    std::vector<std::vector<std::string>> rows = {{"NAME", "SIZE"}};
    for (const v1::ListModelsResponse::Entry& entry : listing.models())
      rows.push_back({entry.model(), SizeText(entry.size_bytes())});
    PrintTable("lr", std::move(rows));
    return absl::OkStatus();
  }

  std::string name_;
};

class UnpublishCommand : public Command {
 public:
  Options DeclareOptions() override { return {PublishedNameArgument(name_)}; }

  bool NeedsLastingServer() const override { return true; }

  absl::Status Run(const Invocation& invocation) override {
    RETURN_IF_ERROR(invocation.client.Unpublish(name_, invocation.call));
    std::cout << (invocation.json ? R"({"removed": )" + JsonString(name_) + "}"
                                  : "Removed " + Printable(name_))
              << '\n';
    return absl::OkStatus();
  }

 private:
  std::string name_;
};

}  // namespace

std::unique_ptr<Command> MakePublishCommand() {
  return std::make_unique<PublishCommand>();
}

std::unique_ptr<Command> MakePublishedCommand() {
  return std::make_unique<PublishedCommand>();
}

std::unique_ptr<Command> MakeUnpublishCommand() {
  return std::make_unique<UnpublishCommand>();
}

}  // namespace loadstone::cli
