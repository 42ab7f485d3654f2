#ifndef LOADSTONE_SERVER_REQUEST_READ_TRENDS_H_
#define LOADSTONE_SERVER_REQUEST_READ_TRENDS_H_

#include <cstdint>
#include <deque>
#include <string>

#include "absl/synchronization/mutex.h"
#include "core/io/byte_file.h"

namespace loadstone {

// Guesses the piece of a view that a client will ask for next. A client loads a
// model in adjacent pieces, on several connections, and each piece of a remote
// model would otherwise start by waiting for its first downloads. If the pieces
// go to several replicas, none sees them adjacent, and none guesses.
// Thread-safe.
class ReadTrends {
 public:
  // Notes a request for some of the bytes of a view's tensors, end to end.
  // Returns the bytes that are likely to follow, which may be none, and may
  // pass the view's end. They are at most a quarter of those that led to the
  // guess.
  ByteExtent Note(const std::string& fingerprint, ByteExtent piece);

 private:
  // Adjacent pieces.
  struct Stretch {
    std::string fingerprint;
    uint64_t begin;
    uint64_t end;
  };

  absl::Mutex mutex_;
  // The newest is first.
  std::deque<Stretch> stretches_;
};

}  // namespace loadstone

#endif  // LOADSTONE_SERVER_REQUEST_READ_TRENDS_H_
