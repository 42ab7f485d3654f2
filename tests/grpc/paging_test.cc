#include "server/grpc/paging.h"

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tests/support/status_matchers.h"

namespace loadstone {
namespace {

using testing::ElementsAre;

struct PagedList {
  char letter;
  Page::Counting counting;
  std::vector<uint64_t> item_bytes;
};

// Pages through `lists` as a handler does. A page "a1 b0 " has the second item
// of list a and the first of list b.
std::vector<std::string> AllPages(const std::vector<PagedList>& lists,
                                  int32_t page_size) {
  std::vector<std::string> pages;
  std::string token;
  do {
    Page page = Page::Open(token, page_size, "fingerprint").value();
    std::string& items = pages.emplace_back();
    for (const PagedList& list : lists) {
      for (size_t i = page.BeginList(list.item_bytes.size());
           i < list.item_bytes.size() &&
           page.Take(list.item_bytes[i], list.counting);
           ++i) {
        absl::StrAppendFormat(&items, "%c%d ", list.letter, i);
      }
    }
    token = page.NextToken();
  } while (!token.empty() && pages.size() < 100);
  return pages;
}

TEST(PageTest, CountsOnlyCountedItems) {
  EXPECT_THAT(AllPages({{'w', Page::kUncounted, {1, 1, 1}},
                        {'t', Page::kCounted, {1, 1, 1}}},
                       2),
              ElementsAre("w0 w1 w2 t0 t1 ", "t2 "));
}

TEST(PageTest, GivesNoTokenWhenTheLastPageIsJustFull) {
  EXPECT_THAT(AllPages({{'t', Page::kCounted, {1, 1, 1, 1}}}, 2),
              ElementsAre("t0 t1 ", "t2 t3 "));
  EXPECT_THAT(AllPages({{'t', Page::kCounted, {}}}, 2), ElementsAre(""));
}

TEST(PageTest, KeepsToAMessageButAlwaysTakesOneItem) {
  constexpr uint64_t kThird = Page::kMaxBytes / 3;
  EXPECT_THAT(
      AllPages({{'a', Page::kCounted, {kThird, kThird, kThird, 8 * kMiB}},
                {'b', Page::kCounted, {1}}},
               0),
      ElementsAre("a0 a1 ", "a2 ", "a3 ", "b0 "));
}

TEST(PageTest, EveryItemComesOnceAndInOrderWhereverPagesEnd) {
  for (int sizes = 0; sizes < 4 * 4 * 4; ++sizes) {
    const auto items = [sizes](int place, uint64_t bytes) {
      return std::vector<uint64_t>(sizes >> (2 * place) & 3, bytes);
    };
    const std::vector<PagedList> lists = {
        {'a', Page::kUncounted, items(0, 3 * kMiB / 2)},
        {'b', Page::kCounted, items(1, kMiB)},
        {'c', Page::kCounted, items(2, 1)}};
    std::string all;
    for (const PagedList& list : lists) {
      for (size_t i = 0; i < list.item_bytes.size(); ++i) {
        absl::StrAppendFormat(&all, "%c%d ", list.letter, i);
      }
    }
    for (int32_t page_size = 0; page_size < 4; ++page_size) {
      EXPECT_EQ(absl::StrJoin(AllPages(lists, page_size), ""), all)
          << "page size " << page_size;
    }
  }
}

TEST(PageTest, RefusesTokensThatItDidNotGive) {
  for (const std::string& token :
       {std::string("!"), std::string("MTpm"), EncodePageToken(""),
        EncodePageToken("-1:f"), EncodePageToken("99999999999999999999:f")}) {
    EXPECT_THAT(Page::Open(token, 0, "f"),
                FailsWith(reason::kInvalidPageToken, "next_page_token"))
        << token;
  }
  EXPECT_THAT(Page::Open(EncodePageToken("1:f"), 0, "g"),
              FailsWith(reason::kModelChanged, "first page"));
  EXPECT_THAT(Page::Open("", -1, "f"),
              FailsWith(reason::kInvalidRequest, "page_size is -1"));
}

TEST(PageTest, APositionPastTheEndGivesAnEmptyLastPage) {
  ASSERT_OK_AND_ASSIGN(
      Page page,
      Page::Open(EncodePageToken(absl::StrCat(UINT64_MAX, ":f")), 0, "f"));
  EXPECT_EQ(page.BeginList(3), 3);
  EXPECT_EQ(page.BeginList(2), 2);
  EXPECT_EQ(page.NextToken(), "");
}

}  // namespace
}  // namespace loadstone
