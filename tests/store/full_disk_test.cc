#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>

#include "tests/store/hooked_backend.h"
#include "tests/store/store_fixture.h"

namespace loadstone {
namespace {

TEST(FullDiskTest, TheFirstUploadAfterADeleteReclaimsItsSpace) {
  const TemporaryFolder folder;
  const auto disk = OpenLocalBackend(folder.path()).value();
  Hook hook;
  const auto store = Store::Create(std::make_unique<HookedBackend>(
                                       *disk, hook, /*shared=*/false),
                                   {}, Context())
                         .value();
  ASSERT_OK_AND_ASSIGN(const std::string old, Send(*store, "old"));
  const auto old_blob = folder.path() / "blobs" / old.substr(old.find(':') + 1);
  // While the old blob is there, the disk has room for the new one alone.
  hook = [&](const std::string& key) {
    const bool is_new_file =
        key == "refs/sha256/" + kAbc || key.starts_with("intents/");
    return is_new_file && std::filesystem::exists(old_blob)
               ? SystemError(ENOSPC, "make a file")
               : absl::OkStatus();
  };
  EXPECT_THAT(Send(*store, "abc"), FailsWith(reason::kStoreFull, "No space"));

  ASSERT_OK(store->Delete(Caller(), old, /*with_files=*/false, Context()));
  ASSERT_OK_AND_ASSIGN(const std::string model, Send(*store, "abc"));
  EXPECT_EQ(Fetch(*store, model).value_or(""), "abc");
  EXPECT_EQ(store->size_bytes(), 3);
}

}  // namespace
}  // namespace loadstone
