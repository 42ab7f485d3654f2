#ifndef LOADSTONE_TESTS_STORE_STORE_FIXTURE_H_
#define LOADSTONE_TESTS_STORE_STORE_FIXTURE_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "core/store/local_backend.h"
#include "core/store/store.h"
#include "gtest/gtest.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone {

// From FIPS 180-2.
inline const std::string kAbc =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

inline absl::StatusOr<std::string> Send(Store& store, const std::string& bytes,
                                        const UploadSpec& spec = {}) {
  ASSIGN_OR_RETURN(const auto upload,
                   store.BeginUpload(Caller(), spec, Context()));
  RETURN_IF_ERROR(upload->Append(bytes, Context()));
  ASSIGN_OR_RETURN(const ListedModel stored, upload->Finish(Context()));
  return stored.model;
}

inline absl::StatusOr<std::string> Fetch(Store& store,
                                         const std::string& model) {
  ASSIGN_OR_RETURN(const ResolvedModel found,
                   store.Resolve(Caller(), model, Context()));
  ASSIGN_OR_RETURN(const FilePtr file,
                   found.folder->Open(found.path, Context()));
  return file->ReadString(0, file->size(), Context());
}

class StoreTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(Reopen()); }

  absl::Status Reopen(const StoreOptions& options = {}) {
    store_.reset();
    ASSIGN_OR_RETURN(auto backend, OpenLocalBackend(folder_.path()));
    ASSIGN_OR_RETURN(store_,
                     Store::Create(std::move(backend), options, Context()));
    return absl::OkStatus();
  }

  int FilesIn(const std::string& name) const {
    return std::distance(
        std::filesystem::directory_iterator(folder_.path() / name), {});
  }

  const Context context_;
  const TemporaryFolder folder_;
  std::unique_ptr<Store> store_;
};

}  // namespace loadstone

#endif  // LOADSTONE_TESTS_STORE_STORE_FIXTURE_H_
