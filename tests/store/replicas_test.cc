// Two stores on one backend, with one interrupted at each of its requests.

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <utility>

#include "absl/synchronization/notification.h"
#include "core/store/backend.h"
#include "tests/store/hooked_backend.h"
#include "tests/store/store_fixture.h"

namespace loadstone {
namespace {

struct Replicas {
  explicit Replicas(absl::Duration grace = absl::ZeroDuration())
      : first(Start(first_hook, grace)), second(Start(second_hook, grace)) {}

  std::unique_ptr<Store> Start(const Hook& hook, absl::Duration grace) const {
    return Store::Create(std::make_unique<HookedBackend>(*backend, hook),
                         {.sweep_grace = grace, .upgrade_shared = true},
                         Context())
        .value();
  }

  TemporaryFolder folder;
  std::unique_ptr<StoreBackend> backend =
      OpenLocalBackend(folder.path()).value();
  Hook first_hook;
  Hook second_hook;
  std::unique_ptr<Store> first;
  std::unique_ptr<Store> second;
};

// Calls `interruption` before the first store's request numbered `step`.
// `reached` says whether there were that many.
void InterruptAt(Replicas& replicas, int step, bool& reached,
                 const std::function<void()>& interruption) {
  reached = false;
  replicas.first_hook = [&reached, step, interruption](auto&) mutable {
    if (step-- == 0) {
      reached = true;
      interruption();
    }
    return absl::OkStatus();
  };
}

const std::string kModel = "sha256:" + kAbc;

TEST(ReplicasTest, ASweepAtAnyPointOfAnUploadSparesIt) {
  bool reached = true;
  for (int step = 0; reached; ++step) {
    Replicas replicas;
    InterruptAt(replicas, step, reached,
                [&] { EXPECT_OK(replicas.second->Sweep(Context())); });
    ASSERT_OK(Send(*replicas.first, "abc"));
    EXPECT_EQ(Fetch(*replicas.second, kModel).value_or(""), "abc") << step;
  }
}

TEST(ReplicasTest, AnUploadNeverCountsTwiceWhileItIsCommitted) {
  Replicas replicas;
  replicas.first_hook = [&](auto&) {
    EXPECT_EQ(replicas.first->size_bytes(), 3);
    return absl::OkStatus();
  };
  ASSERT_OK(Send(*replicas.first, "abc"));
  EXPECT_EQ(replicas.first->size_bytes(), 3);
}

TEST(ReplicasTest, ABundleIsWholeOrRefusedIfItsFileIsDeletedMeanwhile) {
  bool reached = true;
  for (int step = 0; reached; ++step) {
    Replicas replicas;
    ASSERT_OK(Send(*replicas.second, "abc"));
    InterruptAt(replicas, step, reached, [&] {
      EXPECT_OK(replicas.second->Delete(Caller(), kModel, /*with_files=*/false,
                                        Context()));
      EXPECT_OK(replicas.second->Sweep(Context()));
    });
    const auto bundle =
        replicas.first->CreateBundle(Caller(), {{"a", kModel}}, "a", Context());
    if (bundle.ok()) {
      EXPECT_EQ(Fetch(*replicas.second, *bundle).value_or(""), "abc") << step;
    } else {
      EXPECT_THAT(bundle, FailsWith(reason::kModelNotFound, kAbc));
    }
  }
}

absl::StatusOr<std::string> FetchPublished(Store& store,
                                           const std::string& name) {
  ASSIGN_OR_RETURN(const auto found, store.published().Find(name, Context()));
  ASSIGN_OR_RETURN(const ResolvedModel kept,
                   store.ResolveKept(found.publication));
  ASSIGN_OR_RETURN(const FilePtr file, kept.folder->Open(kept.path, Context()));
  return file->ReadString(0, file->size(), Context());
}

TEST(ReplicasTest, ANameIsWholeOrRefusedIfItsUploadIsDeletedMeanwhile) {
  bool reached = true;
  for (int step = 0; reached; ++step) {
    Replicas replicas;
    ASSERT_OK(Send(*replicas.second, "abc"));
    InterruptAt(replicas, step, reached, [&] {
      EXPECT_OK(replicas.second->Delete(Caller(), kModel, /*with_files=*/false,
                                        Context()));
      EXPECT_OK(replicas.second->Sweep(Context()));
    });
    const absl::Status published =
        replicas.first->Publish({.name = "a/b", .model = kModel}, Context());
    ASSERT_OK(replicas.second->Sweep(Context()));
    if (published.ok()) {
      EXPECT_EQ(FetchPublished(*replicas.second, "a/b").value_or(""), "abc")
          << step;
    } else {
      EXPECT_THAT(published, FailsWith(reason::kModelNotFound, kAbc));
    }
  }
}

TEST(ReplicasTest, ASweepSparesAnUploadThatIsPublishedAndDeletedMeanwhile) {
  bool reached = true;
  for (int step = 0; reached; ++step) {
    Replicas replicas;
    ASSERT_OK(Send(*replicas.second, "abc"));
    InterruptAt(replicas, step, reached, [&] {
      EXPECT_OK(replicas.second->Publish({.name = "a/b", .model = kModel},
                                         Context()));
      EXPECT_OK(replicas.second->Delete(Caller(), kModel, /*with_files=*/false,
                                        Context()));
    });
    ASSERT_OK(replicas.first->Sweep(Context()));
    if (!reached) break;
    EXPECT_EQ(FetchPublished(*replicas.second, "a/b").value_or(""), "abc")
        << step;
  }
}

TEST(ReplicasTest, AnUploadAtAnyPointOfASweepOfItsOldBytesSurvives) {
  bool reached = true;
  for (int step = 0; reached; ++step) {
    Replicas replicas;
    ASSERT_OK(Send(*replicas.second, "abc"));
    ASSERT_OK(replicas.second->Delete(Caller(), kModel, /*with_files=*/false,
                                      Context()));
    // The sweep goes on once the upload is done or has begun to wait for it.
    absl::Notification go_on;
    int looks = 0;
    replicas.second_hook = [&](const std::string& key) {
      if (key == "intents/" && ++looks == 2) go_on.Notify();
      return absl::OkStatus();
    };
    std::future<void> upload;
    InterruptAt(replicas, step, reached, [&] {
      upload = std::async(std::launch::async, [&] {
        EXPECT_OK(Send(*replicas.second, "abc"));
        if (looks < 2) go_on.Notify();
      });
      go_on.WaitForNotification();
    });
    ASSERT_OK(replicas.first->Sweep(Context()));
    if (!reached) break;
    upload.get();
    EXPECT_EQ(Fetch(*replicas.second, kModel).value_or(""), "abc") << step;
  }
}

TEST(ReplicasTest, AReplicaThatDiesAtAnyPointLeavesAllOrNothing) {
  for (int step = 0;; ++step) {
    Replicas replicas;
    replicas.first_hook = [left = step](auto&) mutable {
      return left-- > 0 ? absl::OkStatus() : absl::InternalError("dead");
    };
    const bool acknowledged = Send(*replicas.first, "abc").ok();
    EXPECT_EQ(replicas.second->List(Caller(), {}, Context()).value().size(),
              acknowledged);
    if (!acknowledged) {
      ASSERT_OK(Send(*replicas.second, "abc", {.sha256 = kAbc}));
    }
    EXPECT_EQ(Fetch(*replicas.second, kModel).value_or(""), "abc") << step;
    if (acknowledged) break;
  }
}

TEST(ReplicasTest, ReadingADeletedModelRestartsItsGrace) {
  Replicas replicas(absl::Nanoseconds(1));
  ASSERT_OK(Send(*replicas.first, "abc"));
  const ResolvedModel found =
      replicas.first->Resolve(Caller(), kModel, Context()).value();
  const FilePtr file = found.folder->Open(found.path, Context()).value();
  ASSERT_OK(replicas.second->Delete(Caller(), kModel, /*with_files=*/false,
                                    Context()));
  for (int round = 0; round < 3; ++round) {
    ASSERT_OK(replicas.second->Sweep(Context()));
    ASSERT_OK(file->ReadString(0, 1, Context()));
    ASSERT_OK(replicas.first->Sweep(Context()));
    EXPECT_EQ(replicas.first->size_bytes(), 3);
  }
  ASSERT_OK(replicas.first->Sweep(Context()));
  ASSERT_OK(replicas.first->Sweep(Context()));
  EXPECT_EQ(replicas.first->size_bytes(), 0);
}

}  // namespace
}  // namespace loadstone
