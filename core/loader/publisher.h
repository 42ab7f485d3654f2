#ifndef LOADSTONE_CORE_LOADER_PUBLISHER_H_
#define LOADSTONE_CORE_LOADER_PUBLISHER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/caller.h"
#include "core/base/context.h"
#include "core/loader/lookup.h"
#include "core/loader/view_folder.h"
#include "core/store/published_names.h"

namespace loadstone {

// Makes, shows and removes published names. Every method refuses a name that
// the caller's prefixes do not cover with SOURCE_NOT_ALLOWED. Thread-safe.
class Publisher {
 public:
  struct Published {
    Publication publication;
    // The view's, which its readers will not see.
    std::vector<std::string> warnings;
  };

  // Both must outlive this.
  Publisher(const Lookup::Services& services, const FolderOptions& folders)
      : services_(services), folders_(folders) {}

  // Makes `name` stand for `view` of `model`, in place of whatever it stood
  // for, if `caller` can read that now.
  //
  // INVALID_REQUEST: a name of the wrong form, or a cycle. MODEL_AMBIGUOUS: a
  // root has it.
  absl::StatusOr<Published> Publish(const Caller& caller,
                                    const std::string& name,
                                    const std::string& model,
                                    const v1::View& view,
                                    const Context& context) const;

  // Only the name, time and size are set, unless MayInspect(). MODEL_NOT_FOUND.
  absl::StatusOr<Publication> Show(const Caller& caller,
                                   const std::string& name,
                                   const Context& context) const;

  // MODEL_NOT_FOUND.
  absl::Status Unpublish(const Caller& caller, const std::string& name,
                         const Context& context) const;

 private:
  PublishedNames& names() const {
    return services_.sources.store().published();
  }
  // Lets go of the cached files of the upload that `name` keeps, if any, so
  // that their disk space can return.
  void ForgetKeptFiles(const std::string& name, const Context& context) const;

  const Lookup::Services& services_;
  const FolderOptions& folders_;
};

}  // namespace loadstone

#endif  // LOADSTONE_CORE_LOADER_PUBLISHER_H_
