#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/digest.h"
#include "tests/store/store_fixture.h"

namespace loadstone {
namespace {

void Age(const std::filesystem::path& path, int hours) {
  last_write_time(path, last_write_time(path) - std::chrono::hours(hours));
}

TEST_F(StoreTest, WritesTheDocumentedFormat) {
  ASSERT_OK_AND_ASSIGN(const std::string file, Send(*store_, "abc"));
  ASSERT_OK_AND_ASSIGN(
      const std::string bundle,
      store_->CreateBundle(Caller(), {{"./b c", file}, {"a//é", file}}, "b c",
                           context_));
  const std::string text =
      "entry b c\n" + kAbc + " 3 a/é\n" + kAbc + " 3 b c\n";
  EXPECT_EQ(bundle, "bundle:" + Sha256Hex(text));
  const std::filesystem::path& top = folder_.path();
  EXPECT_EQ(ReadFile(top / "refs/bundle" / Sha256Hex(text)), text);
  EXPECT_EQ(ReadFile(top / "refs/sha256" / kAbc), "3\n");
  EXPECT_EQ(ReadFile(top / "blobs" / kAbc), "abc");
  EXPECT_EQ(ReadFile(top / "FORMAT"), "loadstone-store 1\n");
}

TEST_F(StoreTest, RefusesFoldersThatAreNotItsOwn) {
  EXPECT_THAT(OpenLocalBackend(folder_.path()),
              FailsWith(reason::kInvalidConfiguration, "another server"));
  ASSERT_OK(Send(*store_, "abc"));
  WriteFile(folder_.path() / "FORMAT", "loadstone-store 3\n");
  EXPECT_THAT(Reopen(), FailsWith(reason::kInvalidConfiguration, "store 3"));
  std::filesystem::remove(folder_.path() / "FORMAT");
  EXPECT_THAT(Reopen(),
              FailsWith(reason::kInvalidConfiguration, "no 'FORMAT'"));
}

TEST_F(StoreTest, RefusesBadBundles) {
  ASSERT_OK_AND_ASSIGN(const std::string file, Send(*store_, "abc"));
  const struct {
    std::map<std::string, std::string> files;
    std::string entry;
    Reason reason;
    std::string mentions;
  } cases[] = {
      {{}, "", reason::kInvalidRequest, "no files"},
      {{{"../a", file}}, "", reason::kInvalidPath, ".."},
      {{{"/a", file}}, "", reason::kInvalidPath, "absolute"},
      {{{".", file}}, "", reason::kInvalidPath, "empty"},
      {{{"a\nentry b", file}}, "", reason::kInvalidPath, "line break"},
      {{{"a", file}, {"./a", file}}, "", reason::kInvalidRequest, "twice"},
      {{{"a", file}}, "b", reason::kInvalidRequest, "entry 'b'"},
      {{{"a", "a.pt"}}, "", reason::kInvalidRequest, "sha256:HEX"},
      {{{"a", "bundle:" + kAbc}}, "", reason::kInvalidRequest, "sha256:HEX"},
      {{{"a", "sha256:" + Sha256Hex("")}}, "", reason::kModelNotFound, "'a'"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(store_->CreateBundle(Caller(), c.files, c.entry, context_),
                FailsWith(c.reason, c.mentions));
  }
}

TEST_F(StoreTest, ListsInPagesUnderAnyPrefix) {
  std::map<std::string, uint64_t> all;
  for (int size = 0; size < 20; ++size) {
    const std::string file = Send(*store_, std::string(size, 'x')).value();
    all[file] = size;
    all[store_->CreateBundle(Caller(), {{"a", file}, {"b", file}}, "", context_)
            .value()] = 2 * size;
  }
  const std::string last = all.rbegin()->first;
  for (const std::string& prefix :
       std::vector<std::string>{"", "b", "bundle:", "c", "sha", "sha256:", "z",
                                last.substr(0, 8), last}) {
    std::map<std::string, uint64_t> wanted = all;
    std::erase_if(wanted,
                  [&](auto& e) { return !e.first.starts_with(prefix); });
    std::map<std::string, uint64_t> listed;
    for (ListQuery query = {prefix, "", 3};;) {
      ASSERT_OK_AND_ASSIGN(const auto page,
                           store_->List(Caller(), query, context_));
      ASSERT_LE(page.size(), 3);
      if (page.empty()) break;
      for (const ListedModel& model : page) {
        ASSERT_GT(model.model, query.after);
        listed[query.after = model.model] = model.size_bytes;
      }
    }
    EXPECT_EQ(listed, wanted) << prefix;
  }
}

TEST_F(StoreTest, SweepsOnlyWhatNothingHasNamedForTheGrace) {
  ASSERT_OK_AND_ASSIGN(const std::string file, Send(*store_, "abc"));
  ASSERT_OK_AND_ASSIGN(
      const std::string bundle,
      store_->CreateBundle(Caller(), {{"a", file}}, "a", context_));
  ASSERT_OK(store_->Delete(Caller(), file, /*with_files=*/false, context_));
  EXPECT_THAT(store_->Delete(Caller(), file, /*with_files=*/false, context_),
              FailsWith(reason::kModelNotFound, kAbc));
  Age(folder_.path() / "blobs" / kAbc, 100);
  ASSERT_OK(store_->Sweep(context_));
  ASSERT_OK_AND_ASSIGN(const auto found,
                       store_->Resolve(Caller(), bundle, context_));
  ASSERT_OK_AND_ASSIGN(const FilePtr open, found.folder->Open("a", context_));

  ASSERT_OK(store_->Delete(Caller(), bundle, /*with_files=*/false, context_));
  EXPECT_THAT(Fetch(*store_, bundle),
              FailsWith(reason::kModelNotFound, bundle));
  ASSERT_OK(store_->Sweep(context_));
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_EQ(FilesIn("blobs"), 1);
  Age(folder_.path() / "unnamed" / kAbc, 2);
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_EQ(FilesIn("blobs") + FilesIn("unnamed"), 0);
  EXPECT_EQ(store_->size_bytes(), 0);
  EXPECT_EQ(open->ReadString(0, 3, context_).value(), "abc");
}

TEST_F(StoreTest, ADamagedBundleStopsTheSweepAndCanBeDeleted) {
  const std::string file = Send(*store_, "abc").value();
  const std::string bundle =
      store_->CreateBundle(Caller(), {{"a", file}}, "a", context_).value();
  ASSERT_OK(store_->Delete(Caller(), file, /*with_files=*/false, context_));
  WriteFile(folder_.path() / "refs/bundle" / bundle.substr(7), "entry \n");
  ASSERT_OK(Reopen({.sweep_grace = absl::ZeroDuration()}));
  EXPECT_THAT(store_->Sweep(context_),
              FailsWith(reason::kDataCorrupted, bundle));
  EXPECT_EQ(FilesIn("blobs"), 1);
  EXPECT_EQ(store_->List(Caller(), {}, context_).value().size(), 1);
  ASSERT_OK(store_->Delete(Caller(), bundle, /*with_files=*/false, context_));
  EXPECT_OK(store_->Sweep(context_));
}

TEST_F(StoreTest, ModelsExpireOnlyWithALifetimeWhichUploadingRenews) {
  const std::string model = Send(*store_, "abc").value();
  const std::filesystem::path ref = folder_.path() / "refs/sha256" / kAbc;
  Age(ref, 100'000);
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_OK(Fetch(*store_, model));

  ASSERT_OK(Reopen({.lifetime = absl::Hours(1)}));
  ASSERT_OK(Send(*store_, "", {.sha256 = kAbc}));
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_OK(Fetch(*store_, model));
  Age(ref, 2);
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_THAT(Fetch(*store_, model),
              FailsWith(reason::kModelNotFound, "expired"));
}

}  // namespace
}  // namespace loadstone
