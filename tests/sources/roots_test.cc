#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "core/sources/sources.h"
#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Serves "one", by way of the link "alias", and "two". "secret" is outside.
class RootsTest : public testing::Test {
 protected:
  void SetUp() override {
    WriteFile(top_ / "one/a.pt", "one");
    WriteFile(top_ / "two/a.pt", "shadowed");
    WriteFile(top_ / "two/b.pt", "two");
    WriteFile(top_ / "secret/a.pt", "secret");
    WriteFile(top_ / "one-more/a.pt", "secret");
    Link("alias", "one");
    ASSERT_OK_AND_ASSIGN(
        sources_, Sources::Create({.roots = {top_ / "alias/", top_ / "two"},
                                   .store = top_ / "store"}));
  }

  void Link(const std::string& name, const std::filesystem::path& target) {
    create_directories((top_ / name).parent_path());
    create_symlink(target, top_ / name);
  }

  absl::StatusOr<FilePtr> Open(const std::string& model) {
    ASSIGN_OR_RETURN(const auto found,
                     sources_->Resolve(Caller(), model, context_));
    return found.folder->Open(found.path, context_);
  }

  absl::StatusOr<std::string> Read(const std::string& model) {
    ASSIGN_OR_RETURN(const FilePtr file, Open(model));
    return file->ReadString(0, file->size(), context_);
  }

  // Two at a time.
  std::vector<std::string> List(const std::string& prefix) {
    const auto is_model = [](auto name) { return absl::EndsWith(name, ".pt"); };
    std::vector<std::string> names;
    for (ListQuery query = {prefix, "", 2};; query.after = names.back()) {
      const auto page =
          sources_->List(Caller(), query, is_model, context_).value();
      if (page.empty()) return names;
      for (const ListedModel& model : page) names.push_back(model.model);
    }
  }

  const Context context_;
  const TemporaryFolder folder_;
  const std::filesystem::path top_ = canonical(folder_.path());
  std::unique_ptr<Sources> sources_;
};

TEST_F(RootsTest, FollowsPathsAndLinksThatStayInTheRoots) {
  WriteFile(top_ / "one/repo/blobs/123", "blob");
  Link("one/repo/snapshots/c/m.pt", "../../blobs/123");
  Link("one/current", "repo/snapshots/c");
  Link("one/absolute", top_ / "one/a.pt");
  Link("one/aliased", top_ / "alias/a.pt");
  Link("one/across", "../two/b.pt");
  Link("one/back", "current/../../../../one/a.pt");
  const std::pair<std::string, std::string> cases[] = {
      {"a.pt", "one"},
      {".//a.pt", "one"},
      {"b.pt", "two"},
      {"repo/snapshots/c/m.pt", "blob"},
      {"current/m.pt", "blob"},
      {"absolute", "one"},
      {"aliased", "one"},
      {"across", "two"},
      {"back", "one"},
      {top_ / "alias/a.pt", "one"},
      {top_ / "one/a.pt", "one"},
      {top_ / "two/a.pt", "shadowed"},
  };
  for (const auto& [model, bytes] : cases) {
    ASSERT_OK_AND_ASSIGN(const auto found,
                         sources_->Resolve(Caller(), model, context_));
    EXPECT_EQ(Read(found.resolved_model).value_or(""), bytes) << model;
  }
}

TEST_F(RootsTest, SaysTheSameOfTheOutsideWhetherOrNotItExists) {
  const std::string targets[] = {"../secret/a.pt",
                                 "../secret/none",
                                 "../none/a.pt",
                                 "../one-more/a.pt",
                                 top_ / "secret/a.pt",
                                 "../secret/../one/a.pt",
                                 "..",
                                 "/"};
  std::vector<absl::Status> errors;
  for (const std::string& target : targets) {
    std::filesystem::remove(top_ / "one/link");
    Link("one/link", target);
    errors.push_back(Read("link").status());
  }
  EXPECT_THAT(errors[0], FailsWith(reason::kPathOutsideRoots, "'link'"));
  EXPECT_THAT(errors, testing::Each(errors[0]));

  const absl::Status absolute = Read(top_ / "secret/a.pt").status();
  EXPECT_THAT(absolute, FailsWith(reason::kPathOutsideRoots, "outside"));
  EXPECT_THAT(absolute.ToString(), Not(HasSubstr("secret")));
  for (const char* path : {"none", "one-more/a.pt", "one/../secret/a.pt"}) {
    EXPECT_EQ(Read(top_ / path).status(), absolute);
  }
}

TEST_F(RootsTest, RefusesWhatIsNoFile) {
  Link("one/loop", "loop");
  Link("one/dangling", "nothing");
  ASSERT_EQ(mkfifo((top_ / "one/pipe").c_str(), 0600), 0);
  const struct {
    std::string model;
    Reason reason;
    std::string mentions;
  } cases[] = {
      {"", reason::kInvalidRequest, "no model"},
      {"none", reason::kModelNotFound, "'none'"},
      {"a.pt/x", reason::kModelNotFound, "'a.pt/x'"},
      {"dangling", reason::kModelNotFound, "'dangling'"},
      {std::string(300, 'x'), reason::kModelNotFound, "xxx"},
      {std::string(5000, 'x'), reason::kLimitExceeded, "max-name-bytes"},
      {"../secret/a.pt", reason::kInvalidPath, ".."},
      {std::string("a.pt\0x", 6), reason::kInvalidPath, "NUL"},
      {"loop", reason::kInvalidPath, "loop"},
      {"pipe", reason::kNotAModel, "pipe"},
      {".", reason::kFileMissing, "folder"},
      {"sha256:../a.pt", reason::kInvalidRequest, "64 hex digits"},
      {"file:///a.pt", reason::kInvalidPath, "'file' URLs"},
      {"hf://org/repo", reason::kSourceNotAllowed, "--allow"},
      {"s3://bucket/key", reason::kSourceNotAllowed, "--allow"},
  };
  for (const auto& c : cases) {
    EXPECT_THAT(Read(c.model), FailsWith(c.reason, c.mentions));
  }
}

TEST_F(RootsTest, AFolderSwappedForALinkNeverLeadsOut) {
  WriteFile(top_ / "one/d/a.pt", "inside");
  Link("one/e", "../secret");
  ASSERT_OK(Read("d/a.pt"));
  std::atomic<bool> done = false;
  std::thread swapper([&] {
    while (!done) {
      renameat2(AT_FDCWD, (top_ / "one/d").c_str(), AT_FDCWD,
                (top_ / "one/e").c_str(), RENAME_EXCHANGE);
    }
  });
  for (int read = 0, refused = 0; read < 500 || refused < 500;) {
    const absl::StatusOr<std::string> bytes = Read("d/a.pt");
    EXPECT_EQ(bytes.value_or("inside"), "inside");
    ++(bytes.ok() ? read : refused);
  }
  done = true;
  swapper.join();
}

TEST_F(RootsTest, SeesEveryRewriteHoweverSoon) {
  const std::filesystem::path path = top_ / "one/a.pt";
  for (int round = 0; round < 10; ++round) {
    WriteFile(path, "old");
    const auto modified = last_write_time(path);
    ASSERT_OK_AND_ASSIGN(const FilePtr file, Open("a.pt"));
    WriteFile(path, round % 2 == 0 ? "new" : "");
    last_write_time(path, modified);
    const auto changed = FailsWith(reason::kModelChanged, "'a.pt'");
    EXPECT_THAT(file->ReadString(0, 3, context_), changed);
    EXPECT_THAT(file->Read({}, context_), changed);
    EXPECT_NE(Open("a.pt").value()->identity(), file->identity());
  }
}

TEST_F(RootsTest, SeesALinkMovedBetweenTwins) {
  create_hard_link(top_ / "one/a.pt", top_ / "one/twin");
  Link("one/link", "a.pt");
  const std::string before = Open("link").value()->identity();
  EXPECT_EQ(Open("link").value()->identity(), before);
  std::filesystem::remove(top_ / "one/link");
  Link("one/link", "twin");
  EXPECT_NE(Open("link").value()->identity(), before);
}

TEST_F(RootsTest, ListsFoldersAndLinksToThemWithinTheRoots) {
  WriteFile(top_ / "one/d/e/x.pt", "x");
  WriteFile(top_ / "one/d-1/x.pt", "x");
  Link("one/current", "d");
  Link("one/out", "../secret");
  const FolderPtr folder =
      sources_->Resolve(Caller(), "d", context_).value().folder;
  EXPECT_THAT(folder->ListFolders("", context_).value(),
              ElementsAre("current", "d", "d-1"));
  EXPECT_THAT(folder->ListFolders("d", context_).value(), ElementsAre("d/e"));
  EXPECT_THAT(folder->ListFolders("none", context_).value(), ElementsAre());
}

TEST_F(RootsTest, LaterPagesOfALargeFolderDoNotReadItAgain) {
  for (int i = 1000; i < 3000; ++i)
    WriteFile(top_ / absl::StrCat("one/many/", i, ".pt"), "");
  // Reading a folder checks the context once for each of its entries.
  int checks = 0;
  const Context counting(Limits(), [&] {
    ++checks;
    return absl::OkStatus();
  });
  const auto first_after = [&](const std::string& after) {
    checks = 0;
    const auto any = [](auto) { return true; };
    return sources_->List(Caller(), {"many/", after, 2}, any, counting)
        .value()
        .at(0)
        .model;
  };
  EXPECT_EQ(first_after(""), "many/1000.pt");
  EXPECT_GT(checks, 2000);
  EXPECT_EQ(first_after("many/2500.pt"), "many/2501.pt");
  EXPECT_LT(checks, 50);

  WriteFile(top_ / "one/many/0.pt", "");
  EXPECT_EQ(first_after(""), "many/0.pt");
}

TEST_F(RootsTest, ListsInByteOrderWithoutLoopsOrEscapes) {
  for (const char* path :
       {"one/d/x.pt", "one/d-1/x.pt", "one/d.pt", "one/d0.pt", "two/d/w.pt",
        "one/d/notes.txt", "one/\xff.pt"}) {
    WriteFile(top_ / path, "x");
  }
  Link("one/d/up", "..");
  Link("one/d/y.pt", "x.pt");
  Link("one/out", "../secret");
  Link("one/out.pt", "../secret/a.pt");
  Link("one/loop.pt", "loop.pt");
  ASSERT_EQ(mkfifo((top_ / "one/pipe.pt").c_str(), 0600), 0);
  EXPECT_THAT(List(""), ElementsAre("a.pt", "b.pt", "d-1/x.pt", "d.pt",
                                    "d/w.pt", "d/x.pt", "d/y.pt", "d0.pt"));
  EXPECT_THAT(List("d/"), ElementsAre("d/w.pt", "d/x.pt", "d/y.pt"));
  EXPECT_THAT(List("d-"), ElementsAre("d-1/x.pt"));
  EXPECT_THAT(List("d/up/a"), ElementsAre("d/up/a.pt"));
  for (const char* prefix : {"out/", "../secret/", "/", "a.pt/", "d//"}) {
    EXPECT_THAT(List(prefix), ElementsAre()) << prefix;
  }
}

}  // namespace
}  // namespace loadstone
