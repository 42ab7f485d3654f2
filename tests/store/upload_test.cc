#include <string>

#include "tests/store/store_fixture.h"
#include "tests/support/thread_shortage.h"

namespace loadstone {
namespace {

TEST_F(StoreTest, NamesAnUploadByItsDigestAndMapsIt) {
  ASSERT_OK_AND_ASSIGN(const std::string model, Send(*store_, "abc"));
  EXPECT_EQ(model, "sha256:" + kAbc);
  ASSERT_OK(Reopen());
  ASSERT_OK_AND_ASSIGN(const auto found,
                       store_->Resolve(Caller(), model, context_));
  ASSERT_OK_AND_ASSIGN(const FilePtr file,
                       found.folder->Open(found.path, context_));
  EXPECT_EQ(file->InMemory(), "abc");
  EXPECT_EQ(store_->size_bytes(), 3);
}

TEST_F(StoreTest, HashesLargeAndSmallPiecesInOrder) {
  ASSERT_OK_AND_ASSIGN(const auto upload,
                       store_->BeginUpload(Caller(), {}, context_));
  for (const int size : {300'000, 1, 0, 299'999, 399'000, 1000}) {
    ASSERT_OK(upload->Append(std::string(size, 'a'), context_));
  }
  ASSERT_OK_AND_ASSIGN(const ListedModel stored, upload->Finish(context_));
  EXPECT_EQ(  // FIPS 180-2: a million of "a".
      stored.model,
      "sha256:"
      "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_F(StoreTest, HashesEveryByteWhenNoThreadCanStart) {
  const ThreadShortage shortage;
  ASSERT_OK_AND_ASSIGN(const std::string model,
                       Send(*store_, std::string(1'000'000, 'a')));
  EXPECT_EQ(  // FIPS 180-2.
      model,
      "sha256:"
      "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST_F(StoreTest, RefusedUploadsLeaveNothing) {
  const struct {
    UploadSpec spec;
    Reason reason;
    std::string mentions;
  } cases[] = {
      {{.sha256 = std::string(64, '0')}, reason::kDigestMismatch, kAbc},
      {{.sha256 = "../x"}, reason::kInvalidRequest, "64 hex digits"},
      {{.size_bytes = 2}, reason::kUploadSizeMismatch, "at least 3"},
      {{.size_bytes = 4}, reason::kUploadSizeMismatch, "ended after 3"},
      {{.size_bytes = 2 * kTiB}, reason::kLimitExceeded, "max-upload-bytes"},
      {{.upload_id = "u"}, reason::kInvalidRequest, "size_bytes"},
      {{.offset = 1}, reason::kInvalidRequest, "upload_id"},
      {{"u", 1, "", 4}, reason::kUploadOffsetMismatch, "has 0 bytes"},
      {{std::string(300, 'u'), 0, "", 3}, reason::kLimitExceeded, "upload id"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(Send(*store_, "abc", c.spec), FailsWith(c.reason, c.mentions));
    EXPECT_EQ(store_->size_bytes(), 0);
    EXPECT_EQ(FilesIn("staging"), 0);
  }
}

TEST_F(StoreTest, ANewerStreamTakesOverEvenFromBehind) {
  ASSERT_OK_AND_ASSIGN(
      const auto older,
      store_->BeginUpload(Caller(), {"u", 0, kAbc, 3}, context_));
  ASSERT_OK(older->Append("a", context_));
  EXPECT_EQ(store_->QueryUpload(Caller(), "u"), 1);
  ASSERT_OK(older->Append("b", context_));
  ASSERT_OK_AND_ASSIGN(
      const auto newer,
      store_->BeginUpload(Caller(), {"u", 1, "", 3}, context_));
  EXPECT_THAT(older->Append("x", context_),
              FailsWith(reason::kUploadSuperseded, "'u'"));
  ASSERT_OK(newer->Append("bc", context_));
  ASSERT_OK(newer->Finish(context_));
  EXPECT_EQ(Fetch(*store_, "sha256:" + kAbc).value(), "abc");
  EXPECT_EQ(store_->size_bytes(), 3);
}

TEST_F(StoreTest, AReusedIdNeverMixesTwoFiles) {
  ASSERT_FALSE(Send(*store_, "xy", {"u", 0, "", 3}).ok());
  EXPECT_THAT(Send(*store_, "c", {"u", 2, "", 4}),
              FailsWith(reason::kInvalidRequest, "another size_bytes"));
  EXPECT_THAT(Send(*store_, "bc", {"u", 1, "", 3}),
              FailsWith(reason::kDigestMismatch, "other bytes"));
  ASSERT_FALSE(Send(*store_, "xy", {"u", 0, "", 3}).ok());
  EXPECT_EQ(Send(*store_, "abc", {"u", 0, "", 3}).value(), "sha256:" + kAbc);
}

TEST_F(StoreTest, EndsAtOnceOnlyWhileTheFileIsStoredAndWhole) {
  const auto is_stored = [&] {
    return store_->BeginUpload(Caller(), {.sha256 = kAbc}, context_)
        .value()
        ->already_stored();
  };
  EXPECT_FALSE(is_stored());
  ASSERT_OK_AND_ASSIGN(const std::string model, Send(*store_, "abc"));
  EXPECT_TRUE(is_stored());
  EXPECT_THAT(Send(*store_, "", {.sha256 = kAbc, .size_bytes = 4}),
              FailsWith(reason::kUploadSizeMismatch, "has 3 bytes"));

  std::filesystem::resize_file(folder_.path() / "blobs" / kAbc, 1);
  EXPECT_THAT(Fetch(*store_, model),
              FailsWith(reason::kDataCorrupted, "again"));
  ASSERT_OK(Send(*store_, "abc", {.sha256 = kAbc}));
  EXPECT_EQ(Fetch(*store_, model).value(), "abc");

  ASSERT_OK(store_->Delete(Caller(), model, /*with_files=*/false, context_));
  EXPECT_FALSE(is_stored());
}

TEST_F(StoreTest, ExpiresAbandonedUploadsButNotRunningOnes) {
  ASSERT_OK(Reopen({.upload_expiry = absl::ZeroDuration()}));
  ASSERT_FALSE(Send(*store_, "ab", {"left", 0, "", 3}).ok());
  ASSERT_OK_AND_ASSIGN(
      const auto running,
      store_->BeginUpload(Caller(), {"running", 0, "", 3}, context_));
  ASSERT_OK(running->Append("a", context_));
  EXPECT_EQ(store_->size_bytes(), 3);
  ASSERT_OK(store_->Sweep(context_));
  EXPECT_EQ(store_->QueryUpload(Caller(), "left"), 0);
  EXPECT_EQ(store_->QueryUpload(Caller(), "running"), 1);
  EXPECT_EQ(store_->size_bytes(), 1);
}

TEST_F(StoreTest, BoundsTheAbandonedUploads) {
  for (int i = 0; i < 520; ++i) {
    ASSERT_FALSE(Send(*store_, "a", {absl::StrCat(i), 0, "", 2}).ok());
  }
  EXPECT_EQ(FilesIn("staging"), 512);
  EXPECT_EQ(store_->QueryUpload(Caller(), "0"), 0);
  EXPECT_EQ(store_->QueryUpload(Caller(), "519"), 1);
}

TEST_F(StoreTest, KeepsToTheQuotaAndReusesDeletedSpace) {
  ASSERT_OK(Reopen({.quota_bytes = 5}));
  ASSERT_OK_AND_ASSIGN(const std::string model, Send(*store_, "abc"));
  const auto is_full = FailsWith(reason::kStoreFull, "store-quota-bytes");
  EXPECT_THAT(store_->BeginUpload(Caller(), {.size_bytes = 3}, context_),
              is_full);
  EXPECT_THAT(Send(*store_, "xyz"), is_full);
  EXPECT_EQ(Fetch(*store_, model).value(), "abc");
  ASSERT_OK(store_->Delete(Caller(), model, /*with_files=*/false, context_));
  EXPECT_OK(Send(*store_, "vwxyz"));
  EXPECT_EQ(store_->size_bytes(), 5);
}

}  // namespace
}  // namespace loadstone
