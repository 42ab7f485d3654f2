#include "core/loader/lookup.h"

#include <memory>
#include <string>
#include <vector>

#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

constexpr char kFile[] = "model.safetensors";

// Two roots with a file of the same name, as a model and its adapter have.
class LookupTest : public testing::Test {
 protected:
  void SetUp() override {
    WriteFile(folder_.path() / "first" / kFile, "first");
    WriteFile(folder_.path() / "second" / kFile, "second");
    ASSERT_OK_AND_ASSIGN(sources_,
                         Sources::Create({.roots = {folder_.path() / "first",
                                                    folder_.path() / "second"},
                                          .store = folder_.path() / "store"}));
  }

  // Joins the content of both files. The call resolves the second model either
  // before it asks the cache, or not at all.
  absl::StatusOr<Loaded<std::string>> Join(bool resolve_second = true) {
    Lookup lookup({*sources_, cache_, scheduler_, spill_area_, on_parsed_},
                  Caller());
    std::vector<const Source*> models;
    for (const char* root : {"first", "second"}) {
      ASSIGN_OR_RETURN(
          const Source* source,
          lookup.Resolve((folder_.path() / root / kFile).string(), {}));
      models.push_back(source);
      if (!resolve_second) break;
    }
    return lookup.Get<std::string>(
        *models[0], "join", {},
        [&](const Context& context) -> absl::StatusOr<ResultCache::Entry> {
          ++computed_;
          const auto text = std::make_shared<std::string>();
          OpenFiles files;
          for (const Source* source : models) {
            ASSIGN_OR_RETURN(const FilePtr file,
                             source->folder->Open(kFile, context));
            ASSIGN_OR_RETURN(const std::string bytes,
                             file->ReadString(0, file->size(), context));
            *text += bytes;
            files.merge(source->folder->opened());
          }
          return ResultCache::Entry{text, 1, files};
        });
  }

  const TemporaryFolder folder_;
  std::unique_ptr<Sources> sources_;
  MemoryBudget memory_{{}};
  ResultCache cache_{{.bytes = 100, .files = 100}};
  WorkScheduler scheduler_{memory_, 1};
  const std::shared_ptr<SpillArea> spill_area_;
  const ParseObserver on_parsed_;
  int computed_ = 0;
};

TEST_F(LookupTest, FilesOfOnePathInTwoSourcesBothCount) {
  ASSERT_OK_AND_ASSIGN(const auto before, Join());
  EXPECT_EQ(*before.value, "firstsecond");
  EXPECT_EQ(before.files.size(), 2);
  ASSERT_OK_AND_ASSIGN(const auto again, Join());
  EXPECT_EQ(again.fingerprint, before.fingerprint);
  EXPECT_EQ(computed_, 1);

  WriteFile(folder_.path() / "second" / kFile, "changed");
  EXPECT_THAT(before.CheckUnchanged({}),
              FailsWith(reason::kModelChanged, kFile));
  ASSERT_OK_AND_ASSIGN(const auto after, Join());
  EXPECT_EQ(*after.value, "firstchanged");
  EXPECT_NE(after.fingerprint, before.fingerprint);
}

TEST_F(LookupTest, ACallGetsNoResultFromASourceThatItDidNotResolve) {
  ASSERT_OK(Join());
  ASSERT_OK_AND_ASSIGN(const auto alone, Join(/*resolve_second=*/false));
  EXPECT_EQ(*alone.value, "first");
}

}  // namespace
}  // namespace loadstone
